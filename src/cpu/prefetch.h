// Keeps memory busy while a program computes.
//
// A program loads, computes and stores in turns, and the processor's own prefetcher stops at every page.
// An access to several rows fetches them as row_fetch.h describes. An access to a single row remembers where it last
// was. Once it has moved twice by the same distance, from trip to trip or from program to program, the nest with the
// most arithmetic fetches its next row as it goes.
#pragma once

#include <map>
#include <vector>

#include "cpu/row_fetch.h"
#include "cpu/schedule.h"

namespace tilework::cpu {

/// A row to fetch while a nest works on one of the same length.
struct Prediction {
  ir::Value start;
  ir::Value step;  ///< An i64, in bytes.
  int elementBytes;
  Cache level;
};

/// An access whose next row is predicted.
struct Stream {
  const ir::Op* access = nullptr;
  Buffer record;  ///< Outlasts the program. Whatever it holds at first can only cause a useless prefetch.
  int elementBytes = 0;
  Cache level = Cache::Second;

  /// Updates the prediction, just before the access.
  void observe(Frame& frame) const;
  Prediction next(Frame& frame) const;
};

/// What one step does about prefetching.
struct Prefetches {
  std::vector<Stream> observed;
  std::vector<Stream> streams;  ///< To fetch. Their rows are as long as the nest's.
  std::vector<Rows> rows;
  std::vector<Rows> soleRows;     ///< Gathered.
  std::optional<FetchList> list;  ///< Of a `dot`.

  void beforeNest(Frame& frame) const;
  std::vector<Prediction> duringRow(Frame& frame) const;
};

/// By each step's first op.
std::map<ir::OpId, Prefetches> planPrefetches(Frame& frame, const Schedule& schedule, Scratch& scratch);

}  // namespace tilework::cpu
