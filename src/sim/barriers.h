// What other instructions, and the scheduler, need of named barriers and mbarriers.
#pragma once

#include <cstdint>

#include "sim/context.h"

namespace tilework::sim {

/// Opens the named barriers that have all their threads. A warp's exit can bring that about.
void openCompleteBarriers(Block& block);

/// The initialised mbarrier that an address operand names.
Mbarrier& mbarrierAt(Context& context, size_t addressIndex, int lane);
/// Takes a bulk copy's bytes off those that the current phase expects.
void completeBytes(Context& context, Mbarrier& barrier, int lane, uint64_t bytes);
/// Makes the current phase wait for the warp's cp.async operations so far; `counts` makes that an arrival.
void arriveAfterCopies(Context& context, bool counts);

}  // namespace tilework::sim
