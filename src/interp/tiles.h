// The interpreter's pure operations on tiles: row-major arrays of zero-extended bits.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/scalar.h"

namespace tilework::interp {

using Operands = std::array<const uint64_t*, 3>;

/// out[i] = op(in[0][i], in[1][i], in[2][i]). All three operands must be readable, and any may be `out`.
void applyElementwise(const ir::ScalarOp& op, const Operands& in, uint64_t* out, size_t count);

/// Fills a tile of `shape` from `in`, which advances by `strides` along each axis.
void copyStrided(const uint64_t* in, const std::vector<int64_t>& strides, const ir::Shape& shape, uint64_t* out);

/// Sums in double precision, which is exact for integers, and rounds once.
void multiplyMatrices(const ir::Function& fn, const ir::Op& dot, const Operands& in, uint64_t* out);

}  // namespace tilework::interp
