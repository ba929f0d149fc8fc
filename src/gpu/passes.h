// The passes that schedule tile IR for a GPU, in the order in which a target runs them.
#pragma once

#include <functional>

#include "gpu/schedule.h"

namespace tilework::gpu {

/// The target's choice of unit and fragment layouts for a `dot`.
using ProductChooser = std::function<Product(const ir::Function&, const ir::Op& dot, Team)>;

/// Leaves only products that the hardware has: f32, f64 or i32 accumulators, and fp8 with no limit on imprecision, if
/// any.
void legalizeProducts(ir::Function& fn, bool hasFloat8);

/// Makes each product two of half the depth, whose operands take turns in shared memory. False if none can be halved.
bool halveProducts(ir::Function& fn);

/// If a tile outgrows the registers, makes a loop over strips of it, or else raises the number of warps.
void fitLargeTiles(Schedule& schedule);

/// Loads each element of a product's operand once, where neighbours in its tile share an address.
void compactLoads(Schedule& schedule);

/// Computes a product as its transpose, if only that is tall enough for a warp group, or has on its left the operand
/// that must pass through registers.
void swapOperands(Schedule& schedule, const ProductChooser& choose);

/// Runs the trips in which a mask is all true in a loop without that mask.
void splitUnmaskedTrips(Schedule& schedule);

/// Picks the consumer's number of warps: the user's, unless the accumulators would not fit their registers.
void chooseWarps(Schedule& schedule);

/// Lets each lane carry its own part of a running row sum.
void deferRowSums(Schedule& schedule);

/// Keeps a row that two loops read in shared memory, and sets eviction priorities so that the rest stays cached.
void keepRereadRows(Schedule& schedule);

/// Lets a kernel over rows that start or end anywhere access them in whole vectors.
void widenUnalignedRows(Schedule& schedule);

/// Makes a loop start the next trip's loads before it works on this trip's.
void loadAhead(Schedule& schedule);

/// Whether loads that feed products are to run ahead in a producer, rather than in stages.
bool choosesProducer(Schedule& schedule, const ProductChooser& choose);

/// Makes the warps of a loop with products copy later trips' tiles into shared memory themselves.
void stageLoads(Schedule& schedule, const ProductChooser& choose, int mostStages);

/// Wraps the body in a loop over program ids, if one program's loads can then overlap the end of the one before.
void makePersistent(Schedule& schedule);

/// Replaces each `dot` by an `mma` and, with `pipeline`, moves the loads that feed them into a producer role.
void formRoles(Schedule& schedule, const ProductChooser& choose, bool pipeline);

/// Reorders loops that alternate products with other work, so that the two overlap.
void staggerProducts(Schedule& schedule);

/// Waits for each asynchronous product as late as possible, and holds back the release of the slots that it reads.
void placeWaits(Schedule& schedule);

/// Makes a role of each region of a `fork`. It computes for itself what it can of the scalars around it.
void separateWorkers(Schedule& schedule);

/// Gives every tile a layout, recomputing index arithmetic in each layout that needs it and converting the rest.
void assignLayouts(Schedule& schedule);

/// Throws "tile-too-large" if a thread would hold too many elements.
void checkTileSizes(const Schedule& schedule);

/// Places buffers and scratch in shared memory, sizes the rings and shares out registers. False if they do not fit.
bool allocateResources(Schedule& schedule);

/// Adds the barriers that shared memory, and the order of one program's global accesses, require.
void placeBarriers(Schedule& schedule);

}  // namespace tilework::gpu
