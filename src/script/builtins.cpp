#include "script/builtins.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>

#include "frontend/builtins.h"
#include "frontend/operators.h"
#include "script/interpreter.h"
#include "script/language.h"

namespace tilework::script {
namespace {

using ast::Operator;
using lang::Literal;
using Builtin = Object (*)(Interpreter&, const Arguments&);

Object first(const Arguments& arguments) { return requiredArgument(arguments, 0, "x"); }

double realOf(const Object& object) {
  if (!object.is<Literal>()) userError("invalid-argument", "expected a number, not {}", describe(object));
  return object.as<Literal>()->toDouble();
}

Object wholeNumber(double value) {
  if (!(std::fabs(value) < 0x1p100)) needsPython(strf("making an integer of {}", value));
  return Object::integer(static_cast<lang::Integer>(value));
}

bool isLess(Interpreter& in, const Object& left, const Object& right) {
  return in.isTrue(applyBinary(*in.context, Operator::Lt, left, right));
}

Object combineAll(Interpreter& in, Operator op, Object total, const Object& sequence) {
  for (const Object& item : in.itemsOf(sequence)) total = applyBinary(*in.context, op, total, item);
  return total;
}

Object zip(Interpreter& in, const Arguments& arguments) {
  std::vector<Objects> columns;
  for (const Object& sequence : arguments.positional) columns.push_back(in.itemsOf(sequence));
  Objects rows;
  const auto hasMore = [&](const Objects& column) { return rows.size() < column.size(); };
  while (!columns.empty() && std::ranges::all_of(columns, hasMore)) {
    Objects row;
    for (const Objects& column : columns) row.push_back(column[rows.size()]);
    rows.push_back(Object::tuple(std::move(row)));
  }
  return Object::tuple(std::move(rows));
}

Object product(Interpreter& in, const Arguments& arguments) {
  if (!arguments.keywords.empty()) needsPython("itertools.product with keywords");
  Objects rows{Object::tuple({})};
  for (const Object& sequence : arguments.positional) {
    for (const Object& row : std::exchange(rows, {})) {
      for (const Object& item : in.itemsOf(sequence))
        rows.push_back(applyBinary(*in.context, Operator::Add, row, Object::tuple({item})));
    }
  }
  return Object::tuple(std::move(rows));
}

Object enumerate(Interpreter& in, const Arguments& arguments) {
  const Object start = argumentOf(arguments, 1, "start");
  const auto offset = static_cast<lang::Integer>(start.is<frontend::Unbound>() ? 0 : realOf(start));
  Objects items = in.itemsOf(first(arguments));
  for (size_t i = 0; i < items.size(); ++i) items[i] = Object::tuple({Object::integer(offset + i), items[i]});
  return Object::tuple(std::move(items));
}

Object sorted(Interpreter& in, const Arguments& arguments) {
  const Object key = argumentOf(arguments, 1, "key");
  const Object reverse = argumentOf(arguments, 2, "reverse");
  const bool descends = !reverse.is<frontend::Unbound>() && in.isTrue(reverse);
  std::vector<std::pair<Object, Object>> keyed;
  for (const Object& item : in.itemsOf(first(arguments))) {
    keyed.emplace_back(key.is<frontend::Unbound>() ? item : in.invoke(key, {{item}}), item);
  }
  std::ranges::stable_sort(keyed, [&](const auto& a, const auto& b) {
    return descends ? isLess(in, b.first, a.first) : isLess(in, a.first, b.first);
  });
  Objects items;
  for (auto& entry : keyed) items.push_back(std::move(entry.second));
  return makeList(std::move(items));
}

template <bool keepsItems>
Object mapOrFilter(Interpreter& in, const Arguments& arguments) {
  Objects items;
  for (const Object& item : in.itemsOf(requiredArgument(arguments, 1, "iterable"))) {
    Object result = in.invoke(first(arguments), {{item}});
    if (!keepsItems || in.isTrue(result)) items.push_back(keepsItems ? item : result);
  }
  return Object::tuple(std::move(items));
}

template <bool wanted>
Object hasOneThatIs(Interpreter& in, const Arguments& arguments) {
  return Object::boolean(wanted == std::ranges::any_of(in.itemsOf(first(arguments)),
                                                       [&](const Object& item) { return in.isTrue(item) == wanted; }));
}

Object makeDictionary(Interpreter& in, const Arguments& arguments) {
  const Dictionary dictionary;
  in.invoke(dictionary.attribute(in, "update").value(), arguments);
  return wrap(dictionary);
}

bool isInstance(const Object& object, const Object& type) {
  const std::string name = toString(type);
  const Literal* number = object.as<Literal>();
  if (name == "int") return number != nullptr && number->kind != lang::NumberKind::Float;
  if (name == "float") return number != nullptr && number->kind == lang::NumberKind::Float;
  if (name == "bool") return number != nullptr && number->kind == lang::NumberKind::Bool;
  if (name == "str") return object.is<std::string>();
  if (name == "dict") return valueAs<Dictionary>(object) != nullptr;
  if (name == "tl.dtype") return object.is<lang::DType>();
  if (name == "tl.pointer_type") return object.is<lang::DType>() && object.as<lang::DType>()->isPointer();
  needsPython(strf("isinstance with {}", name));
}

/// Those that the front end lacks, and its own on what only a Host knows.
const std::map<std::string_view, Builtin>& builtins() {
  static const std::map<std::string_view, Builtin> kBuiltins{
      {"all", hasOneThatIs<false>},
      {"any", hasOneThatIs<true>},
      {"dict", makeDictionary},
      {"enumerate", enumerate},
      {"filter", mapOrFilter<true>},
      {"map", mapOrFilter<false>},
      {"sorted", sorted},
      {"zip", zip},
      {"pow",
       [](Interpreter& in, const Arguments& a) {
         return applyBinary(*in.context, Operator::Pow, first(a), requiredArgument(a, 1, "exp"));
       }},
      {"reversed",
       [](Interpreter& in, const Arguments& a) {
         const Objects items = in.itemsOf(first(a));
         return Object::tuple({items.rbegin(), items.rend()});
       }},
      {"round",
       [](Interpreter&, const Arguments& a) {
         if (a.positional.size() + a.keywords.size() > 1) needsPython("round with digits");
         return wholeNumber(std::nearbyint(realOf(first(a))));
       }},
      {"str", [](Interpreter&, const Arguments& a) -> Object { return toString(first(a)); }},
      {"repr", [](Interpreter&, const Arguments& a) -> Object { return formatted(first(a), "!r"); }},
      {"format",
       [](Interpreter&, const Arguments& a) -> Object {
         return formatted(first(a), ":" + toString(requiredArgument(a, 1, "format_spec")));
       }},
      {"sum",
       [](Interpreter& in, const Arguments& a) {
         return combineAll(in, Operator::Add, a.positional.size() > 1 ? a.positional[1] : Object::integer(0), first(a));
       }},
  };
  return kBuiltins;
}

std::optional<Object> mathMember(Interpreter&, std::string_view name) {
  static const std::map<std::string_view, double> kConstants{
      {"pi", std::numbers::pi}, {"e", std::numbers::e}, {"tau", 2 * std::numbers::pi}, {"inf", INFINITY}, {"nan", NAN}};
  static const std::map<std::string_view, double (*)(double)> kFunctions{
      {"sqrt", ::sqrt},   {"exp", ::exp},   {"exp2", ::exp2},   {"log", ::log},  {"log2", ::log2},
      {"log10", ::log10}, {"sin", ::sin},   {"cos", ::cos},     {"tan", ::tan},  {"tanh", ::tanh},
      {"erf", ::erf},     {"fabs", ::fabs}, {"floor", ::floor}, {"ceil", ::ceil}};
  const std::string title = strf("math.{}", name);
  if (const auto constant = kConstants.find(name); constant != kConstants.end()) return Object::real(constant->second);
  if (name == "prod")
    return native(title, [](Interpreter& in, const Arguments& a) {
      return combineAll(in, Operator::Mul, Object::integer(1), first(a));
    });
  if (name == "pow")
    return native(title, [](Interpreter&, const Arguments& a) {
      return Object::real(std::pow(realOf(first(a)), realOf(requiredArgument(a, 1, "y"))));
    });
  const auto function = kFunctions.find(name);
  if (function == kFunctions.end()) needsPython(title);
  return native(title, [function](Interpreter&, const Arguments& a) {
    const double value = function->second(realOf(first(a)));
    if (function->first == "log" && a.positional.size() > 1)
      return Object::real(value / std::log(realOf(a.positional[1])));
    return function->first == "floor" || function->first == "ceil" ? wholeNumber(value) : Object::real(value);
  });
}

/// Fields are `{}` or a position, either with a format.
Object formatString(std::string_view pattern, const Arguments& arguments) {
  std::string text;
  for (size_t next = 0; !pattern.empty();) {
    const size_t end = pattern.find('}');
    if (pattern.starts_with("{{") || pattern.starts_with("}}") || pattern[0] != '{' || end == std::string_view::npos) {
      text += pattern[0];
      pattern.remove_prefix(pattern.starts_with("{{") || pattern.starts_with("}}") ? 2 : 1);
      continue;
    }
    const std::string_view field = pattern.substr(1, end - 1);
    const std::string name(field.substr(0, field.find_first_of("!:")));
    const bool isPosition = name.size() < 4 && name.find_first_not_of("0123456789") == std::string::npos;
    const size_t position = name.empty() ? next++ : isPosition ? std::stoul(name) : SIZE_MAX;
    text += formatted(requiredArgument(arguments, position, name), field.substr(name.size()));
    frontend::checkStringSize(text.size());
    pattern.remove_prefix(end + 1);
  }
  return text;
}

std::optional<Object> stringMethod(const std::string& text, std::string_view name) {
  const auto method = [&](auto body) {
    return native(strf("str.{}", name), [text, body](Interpreter&, const Arguments& a) { return body(text, a); });
  };
  if (name == "format") return method(formatString);
  if (name == "startswith")
    return method([](const std::string& self, const Arguments& a) {
      return Object::boolean(self.starts_with(toString(first(a))));
    });
  if (name == "endswith")
    return method([](const std::string& self, const Arguments& a) {
      return Object::boolean(self.ends_with(toString(first(a))));
    });
  if (name == "value" || name.starts_with('_')) return std::nullopt;
  needsPython(strf("str.{}", name));
}

}  // namespace

std::optional<Object> standardModule(std::string_view name) {
  if (name == "math") return wrap(Namespace("math", mathMember));
  if (name != "itertools" && name != "functools") return std::nullopt;
  return wrap(Namespace(std::string(name),
                        [module = std::string(name)](Interpreter&, std::string_view member) -> std::optional<Object> {
                          const std::string title = strf("{}.{}", module, member);
                          if (title == "itertools.product") return native(title, product);
                          if (title != "functools.cache" && title != "functools.lru_cache") needsPython(title);
                          const Object keep = native(title, [](Interpreter&, const Arguments& a) { return first(a); });
                          return native(title, [keep](Interpreter&, const Arguments& a) {
                            return valueAs<Function>(argumentOf(a, 0)) != nullptr ? first(a) : keep;
                          });
                        }));
}

std::string formatted(const Object& value, std::string_view specification) {
  if (specification == "!r" && value.is<std::string>()) return strf("'{}'", toString(value));
  if (specification.empty() || specification == "!r" || specification == "!s" || specification == ":")
    return toString(value);
  const Literal* number = value.as<Literal>();
  // Short ones only, so that no width can take all memory.
  if (number == nullptr || specification[0] != ':' || specification.size() > 6)
    needsPython(strf("the format '{}'", specification));
  const std::string pattern = strf("{{{}}}", specification);
  const double real = number->toDouble();
  const auto integer = static_cast<int64_t>(number->integer);
  const bool isReal = number->kind == lang::NumberKind::Float ||
                      std::string_view("efg").find(specification.back()) != std::string_view::npos;
  try {
    std::string text;
    isReal ? appendFormatted(text, pattern, fmt::make_format_args(real))
           : appendFormatted(text, pattern, fmt::make_format_args(integer));
    return text;
  } catch (const std::runtime_error&) {
    needsPython(strf("the format '{}'", specification));
  }
}

std::optional<Object> Interpreter::builtinNamed(std::string_view name, const std::shared_ptr<Scope>& scope) {
  if (std::optional<Object> builtin = frontend::pythonBuiltin(name)) return builtin;
  if (const auto found = builtins().find(name); found != builtins().end())
    return native(std::string(name), found->second);
  if (name != "globals") return std::nullopt;
  return native("globals", [scope](Interpreter&, const Arguments&) {
    std::shared_ptr<Scope> module = scope;
    while (module->outer) module = module->outer;
    return wrap(Namespace(
        "globals()", [](Interpreter&, std::string_view) { return std::nullopt; }, module));
  });
}

Object Interpreter::callPython(std::string_view name, const Arguments& arguments) {
  if (const auto found = builtins().find(name); found != builtins().end()) return found->second(*this, arguments);
  if (name == "print") {
    std::puts(join(arguments.positional, " ", [](const Object& item) { return toString(item); }).c_str());
    return {};
  }
  const Object subject = first(arguments);
  const auto* dictionary = valueAs<Dictionary>(subject);
  if (name == "isinstance") return Object::boolean(isInstance(subject, arguments.positional.at(1)));
  if (name == "bool") return Object::boolean(dictionary == nullptr || !dictionary->entries->empty());
  if (name == "len" && dictionary != nullptr) return Object::integer(dictionary->entries->size());
  if (name == "len" && subject.is<frontend::Range>()) return Object::integer(itemsOf(subject).size());
  if (name == "tuple" && dictionary != nullptr) return invoke(dictionary->attribute(*this, "keys").value(), {});
  needsPython(strf("{}() of {}", name, describe(subject)));
}

std::optional<Object> Interpreter::attribute(const Object& object, std::string_view name) {
  if (const auto* value = valueAs<Value>(object))
    return name == "_must_use_result" ? std::nullopt : value->attribute(*this, name);
  if (isList(object) && name != "value" && name != "type" && !name.starts_with('_'))
    needsPython(strf("list.{} here", name));
  if (const auto* text = object.as<std::string>()) return stringMethod(*text, name);
  if (const auto* dtype = object.as<lang::DType>()) return dtypeAttribute(*dtype, name);
  if (const auto* function = object.as<frontend::Definition>(); function != nullptr && name == "__name__")
    return toString(object);
  if (const auto* number = object.as<Literal>(); number != nullptr && name == "bit_length") {
    int bits = 0;
    for (lang::Integer rest = number->integer; rest != 0; rest /= 2) ++bits;
    return native("int.bit_length", [bits](Interpreter&, const Arguments&) { return Object::integer(bits); });
  }
  return std::nullopt;
}

Object Interpreter::operate(Operator op, const Objects& operands) {
  const Object& left = operands.front();
  const Object& right = operands.back();
  const std::string* x = left.as<std::string>();
  const std::string* y = right.as<std::string>();
  if (op == Operator::Eq || op == Operator::Ne) {
    if (!left.is<Literal>() || !right.is<Literal>())
      return Object::boolean(isSame(left, right) == (op == Operator::Eq));
  }
  if (op == Operator::In || op == Operator::NotIn) {
    if (x != nullptr && y != nullptr)
      return Object::boolean((y->find(*x) != std::string::npos) == (op == Operator::In));
    return applyBinary(*context, op, left, Object::tuple(itemsOf(right)));
  }
  if (op == Operator::Add && x != nullptr && y != nullptr) {
    frontend::checkStringSize(x->size() + y->size());
    countSteps(std::ssize(*x) / 64);
    return *x + *y;
  }
  if (op == Operator::BitOr && valueAs<Dictionary>(left) != nullptr) return makeDictionary(*this, {operands});
  // As in `isinstance(x, int | float)`.
  if (op == Operator::BitOr && right.is<frontend::Builtin>()) return Object::tuple(operands);
  if (left.is<Literal>() && right.is<Literal>()) {
    const bool divides = op == Operator::TrueDiv || op == Operator::FloorDiv || op == Operator::Mod;
    if (divides && realOf(right) == 0) userError("invalid-argument", "this divides a constant by zero");
    const bool isReal =
        left.as<Literal>()->kind == lang::NumberKind::Float || right.as<Literal>()->kind == lang::NumberKind::Float;
    if (op == Operator::Pow && (isReal || realOf(right) < 0))
      return Object::real(std::pow(realOf(left), realOf(right)));
  }
  needsPython(
      strf("'{}' on {}", ast::symbolOf(op), join(operands, " and ", [](const Object& o) { return describe(o); })));
}

Object Interpreter::item(const Object& object, const Object& index) {
  const auto* dictionary = valueAs<Dictionary>(object);
  if (dictionary == nullptr) needsPython(strf("indexing {}", describe(object)));
  if (const Object* found = dictionary->find(index)) return *found;
  userError("invalid-index", "there is no key {} in {}", formatted(index, "!r"), dictionary->text());
}

}  // namespace tilework::script
