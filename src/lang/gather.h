// Operations that pick a tile's elements by their positions.
#pragma once

#include <cstdint>
#include <vector>

#include "lang/tile.h"

namespace tilework::lang {

/// `positions` has the result's shape, or broadcasts to it on the other axes. One outside the tile picks its last
/// element.
Tile gather(ir::Builder& b, const Tile& tile, const Tile& positions, int64_t axis);
/// `count` elements along the axis, `step` apart. Past the end, the last one repeats.
Tile slice(ir::Builder& b, const Tile& tile, int axis, int64_t start, int64_t count, int64_t step = 1);
/// Drops the axis, keeping the elements at a scalar position along it.
Tile pick(ir::Builder& b, const Tile& tile, int axis, const Tile& position);

/// Deals the elements in row-major order to `count` tiles of rank 1, a power of two of them.
std::vector<Tile> deal(ir::Builder& b, const Tile& tile, int count);
/// The reverse.
Tile collect(ir::Builder& b, const std::vector<Tile>& hands, const ir::Shape& shape);

}  // namespace tilework::lang
