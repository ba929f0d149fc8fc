#include "script/kernels.h"

#include <algorithm>
#include <set>

#include "frontend/parser.h"
#include "script/interpreter.h"

namespace tilework::script {
namespace {

using frontend::Definition;

bool isGiven(const Object& argument) { return !argument.is<frontend::Unbound>() && !argument.is<frontend::None>(); }

const Dictionary& dictionaryOf(const Object& object) {
  const auto* dictionary = valueAs<Dictionary>(object);
  if (dictionary == nullptr) userError("invalid-argument", "expected a dict, not {}", describe(object));
  return *dictionary;
}

Constants constantsOf(const Dictionary& dictionary) {
  Constants constants;
  for (const auto& [key, value] : *dictionary.entries) constants.emplace_back(toString(key), value);
  return constants;
}

Object compile(Jit jit, const Object& decorated) {
  const auto* function = valueAs<Function>(decorated);
  if (function == nullptr || function->definition == nullptr) {
    userError("bad-kernel", "jit takes a plain function, not {}; is it the innermost decorator?", describe(decorated));
  }
  jit.function = *function;
  const Statement& statement = *function->definition;
  const auto source = std::make_shared<const SourceText>(
      SourceText{function->site.file->arena.source->path, std::string(statement.text), statement.place.line});
  return std::make_shared<const Definition>(
      Definition{frontend::parseFunction(source), std::make_shared<const Jit>(std::move(jit))});
}

Object jit(Interpreter& in, const Arguments& arguments) {
  const auto keyword = [&](std::string_view name) { return argumentOf(arguments, SIZE_MAX, name); };
  const auto list = [&](std::string_view name) {
    return isGiven(keyword(name)) ? in.itemsOf(keyword(name)) : Objects{};
  };
  Jit options;
  options.unspecialized = list("do_not_specialize");
  options.unaligned = list("do_not_specialize_on_alignment");
  options.debug = isGiven(keyword("debug")) && in.isTrue(keyword("debug"));
  if (!arguments.positional.empty()) return compile(options, arguments.positional[0]);
  return native("jit",
                [options](Interpreter&, const Arguments& a) { return compile(options, requiredArgument(a, 0, "fn")); });
}

Object decorating(Decorator decorator) {
  return native("a decorator", [decorator = std::move(decorator)](Interpreter&, const Arguments& arguments) {
    const std::optional<Kernel> inner = kernelOf(requiredArgument(arguments, 0, "fn"));
    if (!inner) userError("bad-kernel", "this decorator goes above @jit");
    return wrap(inner->within(decorator));
  });
}

Object config(Interpreter&, const Arguments& arguments) {
  if (isGiven(argumentOf(arguments, 5, "pre_hook"))) needsPython("a config's pre_hook");
  Config result;
  result.keywords = dictionaryOf(requiredArgument(arguments, 0, "kwargs"));
  const auto option = [&](size_t position, const char* name, const Object& fallback = {}) {
    const Object given = argumentOf(arguments, position, name);
    result.options.emplace_back(name, given.is<frontend::Unbound>() ? fallback : given);
  };
  option(1, "num_warps", Object::integer(4));
  option(2, "num_stages", Object::integer(3));
  option(3, "num_ctas");
  option(4, "maxnreg");
  option(SIZE_MAX, "schedule");
  return wrap(std::move(result));
}

// Trials leave no trace, so `reset_to_zero` and `restore_value` have nothing to do.
Object autotune(Interpreter& in, const Arguments& arguments) {
  for (const auto& [position, name] : {std::pair(5, "pre_hook"), {6, "post_hook"}}) {
    if (isGiven(argumentOf(arguments, position, name))) needsPython(strf("autotune's {}", name));
  }
  Autotune result{in.itemsOf(requiredArgument(arguments, 0, "configs"))};
  for (const Object& item : result.configs) {
    if (valueAs<Config>(item) == nullptr)
      userError("bad-option", "autotune takes Config objects, not {}", describe(item));
  }
  for (const Object& name : in.itemsOf(requiredArgument(arguments, 1, "key"))) result.key.push_back(toString(name));
  if (const Object pruning = argumentOf(arguments, 2, "prune_configs_by"); isGiven(pruning)) {
    if (const Object* early = dictionaryOf(pruning).find(std::string("early_config_prune"))) result.prune = *early;
  }
  return decorating(std::move(result));
}

Object heuristics(Interpreter&, const Arguments& arguments) {
  return decorating(Heuristics{constantsOf(dictionaryOf(requiredArgument(arguments, 0, "values")))});
}

}  // namespace

const Jit& jitOf(const Definition& definition) { return dynamic_cast<const Jit&>(*definition.origin); }

Constants Config::all() const {
  Constants constants = constantsOf(keywords);
  for (const auto& option : options) {
    if (isGiven(option.second) && keywords.find(option.first) == nullptr) constants.push_back(option);
  }
  return constants;
}

std::string Config::text() const {
  return join(all(), ", ",
              [](const auto& constant) { return strf("{}: {}", constant.first, toString(constant.second)); });
}

std::optional<Object> Config::attribute(Interpreter&, std::string_view name) const {
  if (name == "kwargs") return wrap(keywords);
  const auto found = std::ranges::find(options, name, &Constants::value_type::first);
  return found == options.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Object> Kernel::attribute(Interpreter&, std::string_view name) const {
  if (name != "fn") return std::nullopt;
  Kernel inner = *this;
  inner.decorators.erase(inner.decorators.begin());
  return inner.decorators.empty() ? Object(definition) : wrap(std::move(inner));
}

Kernel Kernel::within(Decorator outer) const {
  Kernel result = *this;
  result.decorators.insert(result.decorators.begin(), std::move(outer));
  return result;
}

std::optional<Kernel> kernelOf(const Object& object) {
  if (const auto* decorated = valueAs<Kernel>(object)) return *decorated;
  const auto* definition = object.as<Definition>();
  if (definition == nullptr || !definition->origin) return std::nullopt;
  Kernel kernel;
  kernel.definition = std::make_shared<const Definition>(*definition);
  return kernel;
}

std::string sourceWithHelpers(const Definition& kernel) {
  std::set<std::string_view> texts{kernel.syntax->text};
  for (std::vector<const Definition*> pending{&kernel}; !pending.empty();) {
    const Definition& function = *pending.back();
    pending.pop_back();
    for (const std::string_view name : function.syntax->names) {
      const Object* value = std::get_if<Object>(jitOf(function).function.site.scope->find(name));
      const Definition* helper = value != nullptr ? value->as<Definition>() : nullptr;
      if (helper != nullptr && helper->origin && texts.insert(helper->syntax->text).second) pending.push_back(helper);
    }
  }
  return join(texts, "\n");
}

std::optional<Object> decoratorNamed(std::string_view name) {
  const std::map<std::string_view, Native::Body> bodies{
      {"jit", jit}, {"autotune", autotune}, {"heuristics", heuristics}, {"Config", config}};
  const auto found = bodies.find(name);
  return found == bodies.end() ? std::nullopt : std::optional(native(std::string(name), found->second));
}

}  // namespace tilework::script
