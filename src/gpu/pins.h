// The decisions that an ordinary kernel takes away from the compiler. A pin that cannot hold is an error.
#pragma once

#include "gpu/schedule.h"

namespace tilework::gpu {

/// Takes the `pins` ops out of the function, and turns what it can of them into the schedule's options.
void adoptPins(Schedule& schedule);

/// The most shared memory that a block may have.
int sharedBytesLimit(const Schedule& schedule);

/// For a finished schedule: holds it to its occupancy, and throws "pin-unmet" if it breaks any pin.
void enforcePins(Schedule& schedule);

}  // namespace tilework::gpu
