// Finds the tensor maps and the tensor cores' instructions behind the ops of an explicit kernel.
#pragma once

#include "gpu/schedule.h"

namespace tilework::nvidia {

/// Fills the schedule's allocations, tensor maps and products, and makes each `multiply` an `mma`. What the hardware
/// cannot do is an Error at the op's place.
void planExplicitOps(gpu::Schedule& schedule);

}  // namespace tilework::nvidia
