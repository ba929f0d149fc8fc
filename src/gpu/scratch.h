// Finds the data that ops pass between threads through shared memory.
#pragma once

#include "gpu/schedule.h"

namespace tilework::gpu {

/// Fills in `schedule.scratches`, without offsets: for conversions, for reductions and scans across warps, and for
/// accesses that one thread makes for its copies.
void planScratches(Schedule& schedule);

/// Whether only owners make this access, though other threads may need its result.
bool isMadeOnce(const ir::Op& op);

}  // namespace tilework::gpu
