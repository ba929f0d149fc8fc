// What other instructions, and the scheduler, need of named barriers and mbarriers.
#pragma once

#include <cstdint>

#include "sim/context.h"

namespace tilework::sim {

/// Opens the named barriers that have all their threads. A warp's exit can bring that about.
void openCompleteBarriers(Block& block);

/// The mbarrier there, which must be initialised.
Mbarrier& mbarrierAt(Context& context, Location location, int lane);
/// Takes a bulk copy's bytes off those that the current phase expects.
void completeBytes(Context& context, Location location, int lane, uint64_t bytes);
/// Makes the current phase wait for the warp's cp.async operations so far; `counts` makes that an arrival.
void arriveAfterCopies(Context& context, bool counts);

}  // namespace tilework::sim
