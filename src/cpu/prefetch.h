// Keeps memory busy while a program computes.
//
// A program loads, computes and stores in turns, and the processor's own prefetcher stops at every page. So a nest over
// several rows fetches them a few ahead, which also serves gathered rows. An access to a single row remembers where it
// last was instead. Once it has moved twice by the same distance, from trip to trip or from program to program, the
// nest with the most arithmetic fetches its next row as it goes.
#pragma once

#include <functional>
#include <vector>

#include "cpu/frame.h"
#include "cpu/schedule.h"

namespace tilework::cpu {

/// An access whose next row is predicted.
struct Stream {
  const ir::Op* access = nullptr;
  Buffer record;  ///< Outlasts the program. Whatever it holds at first can only cause a useless prefetch.
  int elementBytes = 0;
  Cache level = Cache::Second;

  /// Updates the prediction, just before the access.
  void observe(Frame& frame) const;
  struct Prediction {
    ir::Value start;
    ir::Value step;  ///< An i64, in bytes.
  };
  Prediction next(Frame& frame) const;
};

/// What one nest does about prefetching.
struct Prefetches {
  std::vector<Stream> observed;
  std::vector<Stream> streams;      ///< To fetch. Their rows are as long as the nest's.
  std::vector<const ir::Op*> rows;  ///< The accesses whose rows it fetches ahead.
};

/// By each step's first op.
ir::Table<ir::OpId, Prefetches> planPrefetches(const ir::Function& fn, const Schedule& schedule, Scratch& scratch);

/// Loops over the first `count` rows of the accesses.
void prefetchingRows(Frame& frame, const std::vector<const ir::Op*>& accesses, ir::Value count,
                     const std::function<void(ir::Value)>& row);

}  // namespace tilework::cpu
