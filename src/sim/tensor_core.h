// The product that one warp computes in mma and in wgmma: 16 rows of A, times B, added to accumulator registers.
// The fragment maps are those of the PTX manual, where lane l has group l / 4 and place l % 4 in it.
#pragma once

#include <array>
#include <cstddef>

#include "sim/context.h"

namespace tilework::sim {

class Decoder;

class WarpProduct {
 public:
  static constexpr int kRows = 16;
  static constexpr int kMaxColumns = 256;
  static constexpr int kMaxDepth = 32;

  /// Takes D's, A's and B's types from the instruction's `type`, `sourceType` and `secondSourceType`.
  explicit WarpProduct(const Context& context) : context_(context) {}

  /// These take `bytes` of consecutive elements from memory, which run along K or, if `transposed`, across it.
  void setA(int row, int k, const void* data, int bytes, bool transposed = false);
  void setB(int column, int k, const void* data, int bytes, bool transposed = false);
  void setAFromInputs(size_t first, size_t count);
  void setBFromInputs(size_t first, size_t count);

  /// Writes `scale` * A * B + C to the instruction's results. `addends` holds C's registers, or is null for zero.
  void accumulate(int columns, int depth, float scale, const Reg* addends, bool saturates) const;

 private:
  std::array<float, kRows> column(int index, int depth) const;

  const Context& context_;
  // Floats hold the 8-bit integers, and sums of 32 of their products, exactly.
  alignas(16) std::array<float, kMaxDepth * kRows> a_;
  std::array<float, kMaxColumns * kMaxDepth> b_;
};

struct MatrixShape {
  int rows = 0;
  int columns = 0;
  int depth = 0;
};

/// Takes a modifier such as m16n8k16, and D's, A's and B's types.
MatrixShape takeShapeAndTypes(Decoder& decoder);

}  // namespace tilework::sim
