// Matches a call's arguments to parameters, and gives a builtin typed access to them.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/builtins.h"
#include "frontend/context.h"

namespace tilework::frontend {

/// One object for each parameter, by Python's rules. An optional parameter that gets no argument is Unbound.
Objects bindArguments(const Object& callee, const std::vector<ast::Parameter>& parameters, Arguments arguments);

/// Every accessor takes a parameter's name, and throws an Error that names it if the argument is of another kind.
class Call {
 public:
  Call(Context& context, const Builtin& builtin, Arguments arguments);

  Context& context;
  ir::Builder& b;
  const Builtin& builtin;

  /// None for an argument that was left out.
  const Object& operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].is<None>(); }

  /// Gives a number its own type.
  lang::Tile tile(std::string_view name) const;
  std::optional<lang::Tile> optionalTile(std::string_view name) const;
  /// Leaves a number weak.
  lang::Operand operand(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  std::optional<int64_t> optionalInteger(std::string_view name) const;
  bool flag(std::string_view name) const;
  std::string text(std::string_view name) const;
  lang::DType dtype(std::string_view name) const;
  std::optional<lang::DType> optionalDType(std::string_view name) const;
  /// Which of `choices` the string is, in either case. Nothing for None and the empty string.
  std::optional<size_t> choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  // These take one item or a tuple. For a variadic parameter, `f(x, 2, 4)` and `f(x, (2, 4))` are the same.
  std::vector<lang::Tile> tiles(std::string_view name) const;
  std::vector<int64_t> integers(std::string_view name) const;
  ir::Shape shape(std::string_view name) const;

  [[noreturn]] void refuse(std::string_view name, std::string_view wanted, const Object& given) const;

 private:
  Objects items(std::string_view name) const;
  lang::Operand toOperand(std::string_view name, const Object& object) const;
  int64_t toInteger(std::string_view name, const Object& object) const;

  Objects arguments_;
};

}  // namespace tilework::frontend
