// The passes that schedule tile IR for a GPU, in the order in which a target runs them.
#pragma once

#include <functional>

#include "gpu/schedule.h"

namespace tilework::gpu {

/// Leaves only products that the hardware has: f32, f64 or i32 accumulators, and fp8 with no limit on imprecision.
void legalizeProducts(ir::Function& fn);

/// Picks the consumer's number of warps: the user's, unless the accumulators would not fit their registers.
void chooseWarps(Schedule& schedule);

/// Rotates the tiles of a kernel that only reduces unaligned rows, so that it can load whole vectors.
void rotateUnalignedRows(Schedule& schedule);

/// Sets eviction priorities so that a row which two loops read is still cached for the second.
void keepRereadRows(Schedule& schedule);

/// Wraps the body in a loop over program ids, if one program's loads can then overlap the end of the one before, or if
/// programs are so short that the hardware could not start them fast enough.
void makePersistent(Schedule& schedule);

/// The target's choice of unit and fragment layouts for a `dot`.
using ProductChooser = std::function<Product(const ir::Function&, const ir::Op& dot, Team)>;

/// Replaces each `dot` by an `mma` and, with `pipeline`, moves the loads that feed them into a producer role.
void formRoles(Schedule& schedule, const ProductChooser& choose, bool pipeline);

/// Reorders loops that alternate products with other work, so that the two overlap.
void staggerProducts(Schedule& schedule);

/// Waits for each asynchronous product as late as possible, and holds back the release of the slots that it reads.
void placeWaits(Schedule& schedule);

/// Gives every tile a layout, recomputing index arithmetic in each layout that needs it and converting the rest.
void assignLayouts(Schedule& schedule);

/// Places buffers and scratch in shared memory, sizes the rings and shares out registers. False if they do not fit.
bool allocateResources(Schedule& schedule);

/// Adds the barriers that shared memory, and the order of one program's global accesses, require.
void placeBarriers(Schedule& schedule);

}  // namespace tilework::gpu
