// Decides which loads the producer makes, through which rings, and where each product finds its operands. It fills in
// the schedule's tables and changes no code; roles.cpp expands the plan.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "gpu/passes.h"
#include "gpu/tensor_access.h"
#include "gpu/unaligned_rows.h"

namespace tilework::gpu {

struct PipelinePlan {
  /// A load that the producer makes.
  struct Stream {
    ir::OpId load;
    int innerAxis = 0;
    bool needsRegisters = false;  ///< Something other than a product that reads shared memory uses it.
    std::optional<TensorAccess> access;
    std::optional<UnalignedRows> unaligned;
    int buffer = -1;
    int map = -1;
    /// Set if a neighbouring program loads the same tile whenever it agrees on these scalars.
    std::optional<ir::Values> sharedIfEqual;
  };
  /// Streams of one region that share a slot of a ring. `firstUse` and `lastUse` are ops of that region.
  struct Batch {
    std::vector<Stream> streams;
    ir::OpId firstUse;
    ir::OpId lastUse;
    int ring = -1;
  };
  /// An operand that the consumer puts into shared memory itself.
  struct StagedOperand {
    ir::Value tile;
    int buffer = -1;
    ir::OpId before;
  };
  struct PlannedProduct {
    int product = -1;
    std::array<int, 2> batches{-1, -1};  ///< That hold a and b, if any do.
    std::array<ir::Value, 2> slots;      ///< The same, of a staged loop's buffers.
  };
  struct PlannedStore {
    TensorAccess access;
    int map = -1;
  };

  std::vector<Batch> batches;
  std::vector<StagedOperand> staged;
  std::map<ir::OpId, PlannedProduct> products;
  std::map<ir::OpId, PlannedStore> stores;
};

PipelinePlan planPipeline(Schedule& schedule, const ProductChooser& choose, bool pipeline);

}  // namespace tilework::gpu
