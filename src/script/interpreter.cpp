#include "script/interpreter.h"

#include <algorithm>
#include <deque>

#include "frontend/attributes.h"
#include "frontend/operators.h"
#include "script/builtins.h"
#include "script/kernels.h"
#include "script/program.h"
#include "support/warning.h"

namespace tilework::script {
namespace {

using Kind = ast::Expression::Kind;

constexpr int kMaxDepth = 600;
constexpr int64_t kMaxSteps = 2'000'000;

Object valueOfDefault(const Binding& binding) {
  if (const Error* error = std::get_if<Error>(&binding)) throw Error(*error);
  return std::get<Object>(binding);
}

}  // namespace

Interpreter::Interpreter(Program& program) : program(program), lock_(program.mutex) { context = &evaluator_; }

Interpreter::Nesting::Nesting(Interpreter& interpreter) : depth_(interpreter.depth_) {
  interpreter.countSteps();
  if (depth_ >= kMaxDepth) fail(ErrorKind::Limit, "nested-too-deeply", "this code is nested too deeply");
  ++depth_;
}

void Interpreter::countSteps(int64_t count) {
  steps_ += count;
  if (steps_ <= kMaxSteps) return;
  fail(ErrorKind::Limit, "unrolled-too-far", "this code takes more than {} steps", kMaxSteps);
}

Object Interpreter::invoke(const Object& callee, Arguments arguments) {
  if (const auto* function = valueAs<Function>(callee)) return run(*function, arguments);
  if (const auto* definition = callee.as<frontend::Definition>(); definition != nullptr && definition->origin) {
    needsPython(strf("calling the jit function {} from host code", toString(callee)));
  }
  Object result = context->call(callee, std::move(arguments));
  if (!result.isConstant()) needsPython(strf("calling {} from host code", toString(callee)));
  return result;
}

Objects Interpreter::itemsOf(const Object& sequence) {
  Objects items = frontend::itemsOf(*context, sequence);
  countSteps(std::ssize(items));
  return items;
}

bool Interpreter::isTrue(const Object& object) { return frontend::isTrue(*context, object); }

Object Interpreter::evaluate(const ast::Expression& expression, const Site& site) {
  try {
    const Nesting nesting(*this);
    return evaluateHere(expression, site);
  } catch (Error& error) {
    error.locate(site.spanOf(expression.place));
    throw;
  }
}

Object Interpreter::evaluateHere(const ast::Expression& expression, const Site& site) {
  const auto operand = [&](size_t index) { return evaluate(expression[index], site); };
  switch (expression.kind) {
    case Kind::None: return {};
    case Kind::Number: return expression.number.value();
    case Kind::String: return expression.string;
    case Kind::Formatted:
      return join(expression.operands, "",
                  [&](const ast::Expression* part) { return toString(evaluate(*part, site)); });
    case Kind::Field: {
      const std::string format = expression.operands.size() > 1 ? toString(operand(1)) : expression.string;
      return std::string(expression.name) + formatted(operand(0), format);
    }
    case Kind::Name: return evaluateName(expression.name, site.scope);
    case Kind::Attribute: return frontend::attribute(*context, operand(0), expression.name);
    case Kind::Subscript: {
      const Object object = operand(0);
      if (object.is<lang::Literal>()) needsPython("indexing a number");
      const Object index = operand(1);
      const Object item = frontend::subscript(*context, object, index);
      return isList(object) && index.is<frontend::Slice>() ? makeList(item.as<frontend::Tuple>()->items) : item;
    }
    case Kind::Slice: return frontend::Slice{operand(0), operand(1), operand(2)};
    case Kind::Call: return evaluateCall(expression, site);
    case Kind::Tuple:
    case Kind::Set:
    case Kind::Dict: {
      Objects items;
      for (const ast::Expression* item : expression.operands) appendItems(*item, site, items);
      if (expression.name.empty()) return Object::tuple(std::move(items));
      if (expression.kind != Kind::Dict) return makeList(std::move(items));
      const Dictionary dictionary;
      dictionary.update(*this, Object::tuple(std::move(items)));
      return wrap(dictionary);
    }
    case Kind::Comprehension: {
      Objects items;
      const Site inner{site.file, std::make_shared<Scope>(Scope{.outer = site.scope, .isComprehension = true})};
      comprehend(expression, site, inner, items);
      return makeList(std::move(items));
    }
    case Kind::Unary: return applyUnary(*context, expression.op, operand(0));
    case Kind::Binary: {
      const Object left = operand(0);
      const Object right = operand(1);
      Object result = applyBinary(*context, expression.op, left, right);
      const auto* tuple = result.as<frontend::Tuple>();
      if (tuple != nullptr) countSteps(std::ssize(tuple->items));
      return tuple != nullptr && (isList(left) || isList(right)) ? makeList(tuple->items) : result;
    }
    case Kind::Logical: {
      Object value = operand(0);
      const bool goesOnIf = expression.op == ast::Operator::And;
      for (size_t i = 1; i < expression.operands.size() && isTrue(value) == goesOnIf; ++i) value = operand(i);
      return value;
    }
    case Kind::Conditional: return operand(isTrue(operand(0)) ? 1 : 2);
    case Kind::Named: {
      Object value = operand(1);
      Site owner = site;
      while (owner.scope->isComprehension) owner.scope = owner.scope->outer;
      assign(expression[0], value, owner);
      return value;
    }
    case Kind::Lambda: {
      Function function;
      function.site = site;
      function.lambda = &expression[0];
      for (const ast::Expression* parameter : std::span(expression.operands).subspan(1)) {
        const bool hasDefault = parameter->kind == Kind::Keyword;
        const bool isNamed = hasDefault || parameter->kind == Kind::Name;
        if (!isNamed && parameter->kind != Kind::Starred && parameter->kind != Kind::Unpacked) {
          userError("syntax-error", "a lambda's parameters are names");
        }
        const auto starred =
            parameter->kind == Kind::Starred ? Parameter::Kind::Positionals : Parameter::Kind::Keywords;
        function.parameters.push_back({isNamed ? parameter->name : (*parameter)[0].name,
                                       isNamed ? Parameter::Kind::Plain : starred,
                                       {},
                                       hasDefault ? &(*parameter)[0] : nullptr});
      }
      return makeFunction(std::move(function));
    }
    default: needsPython(std::string(expression.name.empty() ? "'*' here" : expression.name));
  }
}

// All trips of all its loops share one scope, so a lambda that is made in one sees the values of the last.
void Interpreter::comprehend(const ast::Expression& expression, const Site& site, const Site& inner, Objects& items) {
  const Nesting nesting(*this);
  const ast::Expression& made = expression[0];
  const bool hasInnerLoop = made.kind == Kind::Starred && made[0].kind == Kind::Comprehension;
  const auto holds = [&](const ast::Expression* condition) { return isTrue(evaluate(*condition, inner)); };
  for (const Object& item : itemsOf(evaluate(expression[2], site))) {
    assign(expression[1], item, inner);
    if (!std::all_of(expression.operands.begin() + 3, expression.operands.end(), holds)) continue;
    hasInnerLoop ? comprehend(made[0], inner, inner, items) : appendItems(made, inner, items);
  }
}

Object Interpreter::evaluateName(std::string_view name, const std::shared_ptr<Scope>& scope) {
  if (std::optional<Object> value = scope->valueOf(name, program)) return std::move(*value);
  if (std::optional<Object> builtin = builtinNamed(name, scope)) return std::move(*builtin);
  userError("needs-python", "'{}' is neither defined here nor a builtin that works without live Python", name);
}

void Interpreter::appendItems(const ast::Expression& expression, const Site& site, Objects& items) {
  if (expression.kind != Kind::Starred && expression.kind != Kind::Unpacked)
    return items.push_back(evaluate(expression, site));
  Object source = evaluate(expression[0], site);
  if (expression.kind == Kind::Unpacked) source = invoke(frontend::attribute(*context, source, "items"), {});
  for (Object& item : itemsOf(source)) items.push_back(std::move(item));
}

Object Interpreter::evaluateCall(const ast::Expression& expression, const Site& site) {
  const Object callee = evaluate(expression[0], site);
  Arguments arguments;
  std::deque<std::string> unpackedNames;
  for (const ast::Expression* argument : std::span(expression.operands).subspan(1)) {
    if (argument->kind == Kind::Keyword) {
      arguments.keywords.emplace_back(argument->name, evaluate((*argument)[0], site));
    } else if (argument->kind == Kind::Unpacked) {
      Objects pairs;
      appendItems(*argument, site, pairs);
      for (const Object& pair : pairs) {
        const Objects parts = itemsOf(pair);
        arguments.keywords.emplace_back(unpackedNames.emplace_back(toString(parts.at(0))), parts.at(1));
      }
    } else {
      appendItems(*argument, site, arguments.positional);
    }
  }
  Object result = invoke(callee, std::move(arguments));
  // To the front end, `list` and `tuple` are the same, and need not copy.
  const std::string_view name = callee.is<frontend::Builtin>() ? expression[0].name : "";
  const auto* tuple = result.as<frontend::Tuple>();
  if (tuple == nullptr || (name != "list" && name != "tuple")) return result;
  return name == "list" ? makeList(tuple->items) : Object::tuple(tuple->items);
}

Object Interpreter::makeFunction(Function function) {
  program.noteCaptured(function.site.scope);
  for (const Parameter& parameter : function.parameters) {
    std::optional<Binding>& fallback = function.defaults.emplace_back();
    try {
      if (parameter.fallback != nullptr) fallback = evaluate(*parameter.fallback, function.site);
    } catch (const Error& error) {
      fallback = error;
    }
  }
  return wrap(std::move(function));
}

Object Interpreter::run(const Function& function, const Arguments& arguments) {
  const Site site{function.site.file, std::make_shared<Scope>(Scope{function.site.scope})};
  auto positional = arguments.positional.begin();
  auto keywords = arguments.keywords;
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    const auto named = std::ranges::find(keywords, parameter.name, [](const auto& keyword) { return keyword.first; });
    Binding& value = site.scope->names[std::string(parameter.name)];
    if (parameter.kind == Parameter::Kind::Positionals) {
      value = Object::tuple({std::exchange(positional, arguments.positional.end()), arguments.positional.end()});
    } else if (parameter.kind == Parameter::Kind::Keywords) {
      const Dictionary rest;
      for (const auto& [name, item] : std::exchange(keywords, {})) rest.set(std::string(name), item);
      value = wrap(rest);
    } else if (parameter.kind == Parameter::Kind::Plain && positional != arguments.positional.end()) {
      value = *positional++;
    } else if (named != keywords.end()) {
      value = named->second;
      keywords.erase(named);
    } else if (function.defaults[i]) {
      value = *function.defaults[i];
    } else {
      userError("argument-mismatch", "{} is missing its argument '{}'", function.text(), parameter.name);
    }
  }
  if (positional != arguments.positional.end() || !keywords.empty()) {
    userError("argument-mismatch", "{} is given arguments that it does not take", function.text());
  }
  if (function.lambda != nullptr) return evaluate(*function.lambda, site);
  struct Restore {
    Objects& passed;
    Objects callers;
    ~Restore() { passed = std::move(callers); }
  } const restore{passed_, std::exchange(passed_, arguments.positional)};
  for (const auto& keyword : arguments.keywords) passed_.push_back(keyword.second);
  return execute(function.definition->body, site) == Exit::Return ? returned_ : Object();
}

std::optional<Object> Interpreter::lookUp(const frontend::Definition& function, std::string_view name) {
  const std::shared_ptr<Scope>& scope = jitOf(function).function.site.scope;
  std::optional<Object> value = scope->valueOf(name, program);
  return value ? value : builtinNamed(name, scope);
}

std::optional<Object> Interpreter::defaultOf(const frontend::Definition& function, std::string_view parameter) {
  const Function& plain = jitOf(function).function;
  const size_t index = std::ranges::find(plain.parameters, parameter, &Parameter::name) - plain.parameters.begin();
  return valueOfDefault(plain.defaults.at(index).value());
}

Object Interpreter::call(const Object& callee, const Arguments& arguments) {
  const auto* ours = valueAs<Native>(callee);
  const auto isConstant = [&](const Object& object) {
    return object.isConstant() || (ours != nullptr && ours->takesTiles);
  };
  if (!std::ranges::all_of(arguments.positional, isConstant) ||
      !std::ranges::all_of(arguments.keywords, isConstant, &std::pair<std::string_view, Object>::second)) {
    userError("not-constexpr", "{} runs at compile time, so it takes only constants; decorate it with @jit",
              toString(callee));
  }
  return valueAs<Value>(callee)->call(*this, arguments);
}

void Interpreter::warn(const std::string& message, const SourceSpan& span) {
  tilework::warn(strf("{}\nat {}", message, quote(span)));
}

}  // namespace tilework::script
