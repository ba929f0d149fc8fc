// Elementwise operations. They promote and broadcast their operands.
#pragma once

#include <cstdint>
#include <string_view>

#include "lang/tile.h"

namespace tilework::lang {

enum class BinaryOp : uint8_t { Add, Sub, Mul, TrueDiv, IntDiv, Rem, And, Or, Xor, ShiftLeft, ShiftRight };

/// IntDiv truncates, and Rem has the sign of the dividend. Add and Sub also move a pointer by elements.
Tile binary(ir::Builder& b, BinaryOp op, const Operand& left, const Operand& right);
/// Takes the signed predicates, and applies the operands' own signedness.
Tile compare(ir::Builder& b, ir::Predicate predicate, const Tile& left, const Tile& right);
Tile where(ir::Builder& b, const Tile& condition, const Operand& ifTrue, const Operand& ifFalse);

Tile negate(ir::Builder& b, const Tile& tile);
Tile invert(ir::Builder& b, const Tile& tile);
Tile abs(ir::Builder& b, const Tile& tile);

enum class Extreme : uint8_t { Min, Max };

/// Beside a NaN it gives the other operand, unless told to propagate it.
Tile extreme(ir::Builder& b, Extreme which, const Tile& left, const Tile& right, bool propagateNan = false);
Tile clamp(ir::Builder& b, const Tile& tile, const Tile& low, const Tile& high, bool propagateNan = false);

Tile fma(ir::Builder& b, const Tile& x, const Tile& y, const Tile& z);
/// Float division in the operands' own type.
Tile divide(ir::Builder& b, const Tile& left, const Tile& right, bool exact);
/// The high half of the unsigned product.
Tile mulHigh(ir::Builder& b, const Tile& left, const Tile& right);
/// One of the IR's functions of a float, from Sqrt to Ceil. Narrow floats are computed in fp32 and rounded back.
Tile math(ir::Builder& b, ir::Opcode function, const Tile& tile, bool exact = false);

}  // namespace tilework::lang
