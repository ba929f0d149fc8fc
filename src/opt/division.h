// Division by a constant, as shifts and a multiplication.
#pragma once

#include "ir/builder.h"

namespace tilework::opt {

/// Takes DivS, DivU, RemS or RemU on a scalar i32 or i64 and a positive `divisor`.
ir::Value divideByConstant(ir::Builder& builder, ir::Opcode code, ir::Value dividend, int64_t divisor);

}  // namespace tilework::opt
