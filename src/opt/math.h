// The maths functions as plain arithmetic, for targets without a maths library. docs/cpu.md gives their errors.
#pragma once

#include "ir/builder.h"

namespace tilework::opt {

/// Exp, Exp2, Log, Log2, Sin, Cos, Tanh, Erf and FRem.
bool canExpandMath(ir::Opcode code);

/// Takes f32 or f64, as scalars or as tiles of rank 1, and is right for NaN, infinities and denormals.
///
/// Sin and Cos reduce their argument in f64, with an `if` for those beyond 2^20; Exp and Exp2 have one for results near
/// overflow; FRem is a `while`. For tiles, their conditions come from a `reduce` by `or`. Everything else is
/// elementwise. No step depends on whether multiplications are fused into additions, so a target may split each `fma`,
/// for a slightly larger error.
///
/// With `hasFastExp2`, Tanh and Erf of f32 use Exp2 and the approximate division, whose errors then add to theirs.
ir::Value expandMath(ir::Builder& builder, ir::Opcode code, const ir::Values& operands, bool hasFastExp2 = false);

}  // namespace tilework::opt
