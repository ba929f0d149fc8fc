// Index tiles are computed where they are used, to save registers, and the assembler leaves that in a loop. Between
// asynchronous products it delays their start, as when each trip loads its scales. This works on thread IR.
#pragma once

#include "ir/function.h"

namespace tilework::nvidia {

/// Moves what all trips share of their loads' addresses before the loop, if it divides and few registers can hold it.
void hoistSteadyAddresses(ir::Function& threads);

}  // namespace tilework::nvidia
