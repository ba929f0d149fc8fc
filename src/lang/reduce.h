// Reductions and scans.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "lang/arithmetic.h"
#include "lang/tile.h"

namespace tilework::lang {

using Tiles = std::vector<Tile>;
/// Maps n earlier scalars followed by n later ones to n scalars of the same types.
using Combiner = std::function<Tiles(const Tiles&)>;

struct Along {
  std::optional<int64_t> axis;  ///< Nothing for all axes.
  bool keepDims = false;
};

Tiles reduce(ir::Builder& b, const Tiles& tiles, const Along& along, const Combiner& combine);
/// Inclusive.
Tiles scan(ir::Builder& b, const Tiles& tiles, int64_t axis, bool reverse, const Combiner& combine);

/// Adds in `dtype` if given. Otherwise narrow integers widen to 32 bits, and floats keep their type.
Tile sum(ir::Builder& b, const Tile& tile, const Along& along, std::optional<DType> dtype = {});
Tile cumsum(ir::Builder& b, const Tile& tile, int64_t axis, bool reverse, std::optional<DType> dtype = {});
Tile cumprod(ir::Builder& b, const Tile& tile, int64_t axis, bool reverse);

/// Skips NaN. Types narrower than 32 bits give fp32 or int32.
Tile reduceExtreme(ir::Builder& b, Extreme which, const Tile& tile, const Along& along);
/// The extreme value and its lowest index. Skips NaN too, so the answer does not depend on the order of combining.
std::pair<Tile, Tile> findExtreme(ir::Builder& b, Extreme which, const Tile& tile, const Along& along);

}  // namespace tilework::lang
