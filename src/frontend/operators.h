// Python's operators on Objects. Constants follow Python's rules, and anything with a tile in it the language's.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "frontend/ast.h"
#include "frontend/context.h"

namespace tilework::frontend {

Object applyUnary(Context& context, ast::Operator op, const Object& operand);
Object applyBinary(Context& context, ast::Operator op, const Object& left, const Object& right);
Object subscript(Context& context, const Object& object, const Object& index);
/// The tuple with one item replaced.
Object withItem(Context& context, const Object& tuple, const Object& index, Object item);

/// The truth of anything but a tile.
bool isTrue(Context& context, const Object& object);
/// The items of a tuple, of a range with constant bounds, or of something that the Host can iterate over.
Objects itemsOf(Context& context, const Object& sequence);

std::optional<lang::Operand> asOperand(const Object& object);
/// A constant integer, or a scalar that a plain assignment or a `return` has made of one.
std::optional<int64_t> asInteger(const ir::Function& fn, const Object& object);

}  // namespace tilework::frontend
