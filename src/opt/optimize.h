// The passes that every target shares. All keep a function's meaning exactly, apart from where a sum is rounded.
#pragma once

#include "ir/function.h"

namespace tilework::opt {

/// Runs the passes below on tile IR, in a good order.
void optimize(ir::Function& fn);

/// Folds constants and known branches, reuses equal values, and adds into a `dot` what is added to its result.
void simplify(ir::Function& fn);

/// Makes the users of a value that a loop or branch only passes along, such as a block pointer's strides, use its
/// source.
void bypassUnchanged(ir::Function& fn);

/// Makes loops carry a scalar offset instead of a pointer, or an integer tile, that each trip advances uniformly.
void carryScalarOffsets(ir::Function& fn);

/// Moves pure ops out of the loops in which their operands do not change.
void hoistInvariants(ir::Function& fn, ir::RegionId within = ir::Function::bodyId());

/// Removes ops and carried values that no effect depends on.
void removeDeadCode(ir::Function& fn);

}  // namespace tilework::opt
