// The software pipeline. These chips cannot copy whole vectors straight into LDS, so a tile travels in registers while
// the one before it is multiplied:
//
//   x = load(trip 0)
//   for i:  barrier;  write x to LDS;  barrier;  x = load(trip i + 1);  multiply from LDS
//
// No load is in flight at a barrier, which on RDNA would wait for it, and the next tile takes the registers of the
// last.
#pragma once

#include "gpu/schedule.h"

namespace tilework::amd {

/// Which operands of matrix instructions wait in LDS rather than in registers. `Changing` leaves out those that come
/// from outside the product's loop.
enum class Staged : uint8_t { None, Changing, All };

/// Gives them buffers. Runs after formRoles.
void stageOperands(gpu::Schedule& schedule, Staged staged);

/// Swizzles those buffers to suit the layouts that write and read them.
void arrangeBuffers(gpu::Schedule& schedule);

/// Moves each load that gpu::loadAhead started early to where its last tile has been staged. Runs after placeBarriers.
void delayLoads(gpu::Schedule& schedule);

}  // namespace tilework::amd
