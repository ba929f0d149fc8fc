// Emits one loop nest: a loop for each outer axis, and along the innermost, interior runs with edge vectors between.
#pragma once

#include <vector>

#include "cpu/frame.h"
#include "cpu/prefetch.h"

namespace tilework::cpu {

struct Task {
  /// A store, an atomic, an assertion, a reduction or a scan. Null to put `tile` into scratch.
  const ir::Op* op = nullptr;
  ir::Value tile;  ///< Has the nest's shape.
  /// For the results that are tiles.
  std::vector<Buffer> into;
};

/// Every vector is read by all tasks before any writes it. Scalar results are recorded in the frame. `arithmetic` is
/// the Step's.
void emitNest(Frame& frame, const std::vector<Task>& tasks, const Prefetches& prefetches = {}, int arithmetic = 0);

}  // namespace tilework::cpu
