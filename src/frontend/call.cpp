#include "frontend/call.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <utility>

#include "frontend/operators.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::frontend {

using lang::Tile;

Objects bindArguments(const Object& callee, const std::vector<ast::Parameter>& parameters, Arguments arguments) {
  using Kind = ast::Parameter::Kind;
  Objects bound(parameters.size(), Unbound{});
  auto next = std::make_move_iterator(arguments.positional.begin());
  const auto end = std::make_move_iterator(arguments.positional.end());
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].kind == Kind::Variadic) bound[i] = Object::tuple({std::exchange(next, end), end});
    if (parameters[i].kind == Kind::Plain && next != end) bound[i] = *next++;
  }
  if (next != end) {
    userError("argument-mismatch", "{}() takes at most {} positional arguments, not {}", toString(callee),
              next.base() - arguments.positional.begin(), arguments.positional.size());
  }
  for (auto& [name, value] : arguments.keywords) {
    const auto isNamed = [name = name](const ast::Parameter& p) { return p.name == name && p.kind != Kind::Variadic; };
    const size_t at = std::find_if(parameters.begin(), parameters.end(), isNamed) - parameters.begin();
    if (at == parameters.size()) userError("argument-mismatch", "{}() has no parameter '{}'", toString(callee), name);
    if (!bound[at].is<Unbound>()) userError("argument-mismatch", "{}() is given '{}' twice", toString(callee), name);
    bound[at] = std::move(value);
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].isOptional || !bound[i].is<Unbound>()) continue;
    userError("argument-mismatch", "{}() is missing its argument '{}'", toString(callee), parameters[i].name);
  }
  return bound;
}

Call::Call(Context& context, const Builtin& builtin, Arguments arguments)
    : context(context),
      b(context.b),
      builtin(builtin),
      arguments_(bindArguments(builtin, builtin.parameters, std::move(arguments))) {
  for (Object& argument : arguments_) {
    if (argument.is<Unbound>()) argument = Object();
  }
}

const Object& Call::operator[](std::string_view name) const {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (builtin.parameters[i].name == name) return arguments_[i];
  }
  internalError("{} has no parameter {}", builtin.title(), name);
}

void Call::refuse(std::string_view name, std::string_view wanted, const Object& given) const {
  userError("invalid-argument", "'{}' of {}() must be {}, not {}", name, builtin.title(), wanted, describe(given));
}

lang::Operand Call::toOperand(std::string_view name, const Object& object) const {
  std::optional<lang::Operand> operand = asOperand(object);
  if (!operand) refuse(name, "a tile or a number", object);
  return std::move(*operand);
}

int64_t Call::toInteger(std::string_view name, const Object& object) const {
  if (const std::optional<int64_t> value = asInteger(b.fn, object)) return *value;
  if (!object.is<Tile>()) refuse(name, "an integer", object);
  userError("not-constexpr",
            "'{}' of {}() must be known at compile time, but is {}; annotate what it comes from with tl.constexpr",
            name, builtin.title(), describe(object));
}

Tile Call::tile(std::string_view name) const { return lang::toTile(b, operand(name)); }

std::optional<Tile> Call::optionalTile(std::string_view name) const {
  return has(name) ? std::optional(tile(name)) : std::nullopt;
}

lang::Operand Call::operand(std::string_view name) const { return toOperand(name, (*this)[name]); }

int64_t Call::integer(std::string_view name) const { return toInteger(name, (*this)[name]); }

std::optional<int64_t> Call::optionalInteger(std::string_view name) const {
  return has(name) ? std::optional(integer(name)) : std::nullopt;
}

bool Call::flag(std::string_view name) const {
  const Object& object = (*this)[name];
  return object.is<Tile>() ? integer(name) != 0 : isTrue(context, object);
}

std::string Call::text(std::string_view name) const {
  const Object& object = (*this)[name];
  if (!object.is<std::string>()) refuse(name, "a string", object);
  return *object.as<std::string>();
}

lang::DType Call::dtype(std::string_view name) const {
  const Object& object = (*this)[name];
  if (const auto* type = object.as<BlockType>(); type != nullptr && !type->isPointedTo) return type->element;
  if (!object.is<lang::DType>()) refuse(name, "a dtype such as tl.float32", object);
  return *object.as<lang::DType>();
}

std::optional<lang::DType> Call::optionalDType(std::string_view name) const {
  return has(name) ? std::optional(dtype(name)) : std::nullopt;
}

std::optional<size_t> Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const Object& object = (*this)[name];
  const std::string* text = object.as<std::string>();
  if (object.is<None>() || (text != nullptr && text->empty())) return std::nullopt;
  const auto matches = [&](std::string_view choice) {
    return text != nullptr && std::equal(text->begin(), text->end(), choice.begin(), choice.end(),
                                         [](unsigned char given, char known) { return std::tolower(given) == known; });
  };
  const auto* found = std::find_if(choices.begin(), choices.end(), matches);
  if (found == choices.end()) refuse(name, strf("one of '{}'", join(choices, "', '")), object);
  return found - choices.begin();
}

Objects Call::items(std::string_view name) const {
  const Object& object = (*this)[name];
  const Tuple* tuple = object.as<Tuple>();
  if (tuple == nullptr) return object.is<None>() ? Objects{} : Objects{object};
  if (tuple->items.size() == 1 && tuple->items.front().is<Tuple>()) tuple = tuple->items.front().as<Tuple>();
  return tuple->items;
}

std::vector<Tile> Call::tiles(std::string_view name) const {
  std::vector<Tile> result;
  for (const Object& item : items(name)) result.push_back(lang::toTile(b, toOperand(name, item)));
  return result;
}

std::vector<int64_t> Call::integers(std::string_view name) const {
  std::vector<int64_t> result;
  for (const Object& item : items(name)) result.push_back(toInteger(name, item));
  return result;
}

ir::Shape Call::shape(std::string_view name) const { return lang::checkedShape(integers(name)); }

}  // namespace tilework::frontend
