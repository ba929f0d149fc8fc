// Runs the warps of a cluster, and the clusters of a grid.
#pragma once

#include "sim/state.h"

namespace tilework::sim {

/// A warp runs until it blocks and a cluster until it ends, unless they spin on memory: then the others get their turn,
/// and further clusters start, as far as `residentBlocks` has room. One cluster always fits.
void runGrid(Grid& grid, int residentBlocks);

}  // namespace tilework::sim
