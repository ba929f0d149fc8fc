// Reorders the thread IR before a tensor store so that each piece is computed just before it leaves.
//
// Lowering finishes one op for a whole tile before it starts the next, so an epilogue would hold all of its inputs and
// intermediate tiles at once, beside the accumulator. The assembler does not undo that; it spills.
#pragma once

#include <cstdint>

#include "ir/function.h"

namespace tilework::gpu {

/// The second attribute of a `machine` op.
enum class Mobility : uint8_t {
  Fixed,     ///< Nothing sinks past it.
  Sinkable,  ///< A read of shared memory.
  Passable,  ///< Stays in place, but leaves alone whatever a sinkable read before it reads.

};

/// Within each run of ops that has a passable one, delays pure and sinkable ops until something needs them.
void sinkIntoStores(ir::Function& threads);

/// Moves arithmetic into the only branch that needs it.
void sinkIntoBranches(ir::Function& threads);

}  // namespace tilework::gpu
