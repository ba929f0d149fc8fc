// Exact conversions of floats narrower than 32 bits, for hardware that lacks them.
#pragma once

#include "ir/expression.h"

namespace tilework::opt {

/// To and from f32.
ir::Expression widenByHand(ir::Expression x);
ir::Expression narrowByHand(ir::Expression x, ir::Scalar to, Rounding rounding);

/// From f64 to f32. With `sticky`, an inexact result is odd, so that rounding it further rounds the original.
ir::Expression truncateToSingle(ir::Expression x, bool sticky);

/// A float that rounds to a narrow one as the integer would. `code` is `stof` or `utof`.
ir::Expression faithfulFloat(ir::Opcode code, ir::Expression x);

}  // namespace tilework::opt
