// Conversions between dtypes: those that users ask for, and the promotion that binary operations apply.
#pragma once

#include <optional>
#include <utility>

#include "lang/tile.h"
#include "support/minifloat.h"

namespace tilework::lang {

/// Keeps the value as far as `to` can hold it. To bool is a test against zero. Only narrowing a float takes a rounding.
Tile cast(ir::Builder& b, const Tile& tile, DType to, std::optional<Rounding> rounding = {});
/// Keeps the bits.
Tile bitcast(ir::Builder& b, const Tile& tile, DType to);

/// Division and remainder compute 16-bit floats in fp32, and refuse to mix signed with unsigned.
enum class Promotion : uint8_t { Usual, Division };

DType promote(DType left, DType right, Promotion rule = Promotion::Usual);

/// Both operands in their promoted type and their common shape.
std::pair<Tile, Tile> unify(ir::Builder& b, const Operand& left, const Operand& right,
                            Promotion rule = Promotion::Usual);

}  // namespace tilework::lang
