// Keeps the tensor cores busy around the barrier of a loop whose warps copy for themselves (gpu/stage_loads.cpp). All
// warps leave that barrier together, so whatever lies between it and their first product is time lost to all. These
// work on thread IR, after sinking.
#pragma once

#include "ir/function.h"

namespace tilework::nvidia {

/// Moves the last step of a loop's only product into the next trip, where it hides the first reads of shared memory.
/// False if there is no such loop.
bool delayLastSteps(ir::Function& threads);

/// Moves a trip's copies, with the arithmetic for their addresses, in among its products.
void postponeCopies(ir::Function& threads);

}  // namespace tilework::nvidia
