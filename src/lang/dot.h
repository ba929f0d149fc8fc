// The matrix product.
#pragma once

#include <optional>

#include "lang/tile.h"

namespace tilework::lang {

struct DotOptions {
  std::optional<Tile> accumulator;
  /// For fp16 and fp8 operands. The default is the accumulator's type, or fp32.
  std::optional<DType> resultType;
  ir::DotPrecision precision = ir::DotPrecision::Tf32;
  /// How many fp8 products may be summed with fewer bits; -1 sets no limit.
  int impreciseTerms = -1;
};

/// Multiplies [..., M, K] by [..., K, N]. A batch becomes one product for each of its matrices.
Tile dot(ir::Builder& b, const Tile& left, const Tile& right, const DotOptions& options = {});

}  // namespace tilework::lang
