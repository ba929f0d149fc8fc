// Division by a number that is known beforehand, as shifts and a multiplication.
#pragma once

#include "ir/builder.h"

namespace tilework::opt {

/// Takes DivS, DivU, RemS or RemU on a scalar i32 or i64 and a positive `divisor`.
ir::Value divideByConstant(ir::Builder& builder, ir::Opcode code, ir::Value dividend, int64_t divisor);

struct Reciprocal {
  uint64_t factor = 0;
  uint64_t shift = 0;
};

/// Of an unsigned divisor of 32 or 64 `bits`. Zero gives that of one.
Reciprocal reciprocalOf(uint64_t divisor, int bits);

/// Takes the same ops, and the Reciprocal of the divisor's magnitude in two values of its type.
ir::Value divideByReciprocal(ir::Builder& builder, ir::Opcode code, const ir::Values& operands, ir::Value factor,
                             ir::Value shift, bool isDividendNatural);

}  // namespace tilework::opt
