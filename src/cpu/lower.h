// Turns scheduled tile IR into vector IR: the body of a kernel's Entry.
#pragma once

#include "cpu/frame.h"
#include "cpu/schedule.h"

namespace tilework::cpu {

/// Gives the bytes of scratch that the code needs.
int64_t lower(Frame& frame, const Schedule& schedule);

}  // namespace tilework::cpu
