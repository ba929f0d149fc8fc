// Runs the warps of a block, and the blocks of a grid.
#pragma once

#include "sim/state.h"

namespace tilework::sim {

/// A warp runs until it blocks and a block until it ends, unless they spin on memory: then the others get their turn,
/// and further blocks start, up to `residentBlocks`.
void runGrid(Grid& grid, int residentBlocks);

}  // namespace tilework::sim
