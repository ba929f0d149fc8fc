// The 8-bit floats that no target converts: fp8e4b15, fp8e4b8 and fp8e5b16. They are held as bytes, and pass through
// fp32 for everything but moving. None has infinities; the last two spell NaN as a negative zero.
#pragma once

#include "lang/tile.h"
#include "support/minifloat.h"

namespace tilework::lang {

/// Gives fp32.
Tile widenEmulated(ir::Builder& b, const Tile& tile);
/// Takes fp32, and saturates.
Tile narrowToEmulated(ir::Builder& b, const Tile& tile, DType to, Rounding rounding = Rounding::NearestEven);

}  // namespace tilework::lang
