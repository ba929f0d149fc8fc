// Cuts a tile into the boxes that the copy engine moves with one instruction each.
#pragma once

#include "gpu/schedule.h"

namespace tilework::gpu {

/// The index bits of the tile that lie within one box.
Bits boxBits(const TensorMap& map);

/// Picks boxes that each fill one stretch of the tile's buffer. False if the engine has none that large.
bool chooseLoadBox(TensorMap& map);

/// Picks boxes of a matrix that each lie within one warp, so that a store needs no barrier. Returns the layout that the
/// tile must have for that: `layout` if possible.
Layout chooseStoreBox(TensorMap& map, const Layout& layout);

}  // namespace tilework::gpu
