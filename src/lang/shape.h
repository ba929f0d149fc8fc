// Operations that make tiles, or rearrange their elements.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "lang/tile.h"

namespace tilework::lang {

inline constexpr int64_t kMaxTileSize = int64_t{1} << 20;

/// Checks that the extents are positive, and that there are at most kMaxTileSize elements.
ir::Shape checkedShape(const std::vector<int64_t>& extents);
/// Counts a negative axis from the end.
int checkedAxis(int64_t axis, int rank);

Tile arange(ir::Builder& b, int64_t start, int64_t end);
Tile full(ir::Builder& b, const ir::Shape& shape, const Operand& value, DType dtype);

/// The shape that both broadcast to, by NumPy's rule.
ir::Shape commonShape(const ir::Shape& left, const ir::Shape& right);
Tile broadcastTo(ir::Builder& b, const Tile& tile, const ir::Shape& shape);
std::pair<Tile, Tile> broadcast(ir::Builder& b, const Tile& left, const Tile& right);

Tile reshape(ir::Builder& b, const Tile& tile, const ir::Shape& shape);
/// `axes` are the places of the new axes in the result.
Tile expandDims(ir::Builder& b, const Tile& tile, const std::vector<int64_t>& axes);
Tile permute(ir::Builder& b, const Tile& tile, const std::vector<int64_t>& order);
/// Swaps the last two axes.
Tile transpose(ir::Builder& b, const Tile& tile);

/// Stacks along a new last axis, which `split` takes apart.
Tile stack(ir::Builder& b, const Tile& first, const Tile& second);
std::pair<Tile, Tile> split(ir::Builder& b, const Tile& tile);

/// What a Hint op can promise, in the order of its attributes.
enum class Promise : uint8_t { Divisor, Contiguous, Constant };

/// Takes one amount for each axis, or one for a scalar.
Tile hint(ir::Builder& b, const Tile& tile, Promise promise, const std::vector<int64_t>& amounts);

}  // namespace tilework::lang
