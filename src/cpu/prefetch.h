// Keeps memory busy while a program computes.
//
// A program loads, computes and stores in turns, and the processor's own prefetcher stops at every page.
//   - A nest over several rows fetches them a few ahead. Gathered rows are found as lookahead.h describes.
//   - An access to a single row remembers where it last was. Once it has moved twice by the same distance, from trip to
//     trip or from program to program, the nest with the most arithmetic fetches its next row as it goes.
//   - In a loop with a `dot`, loads predict their next tiles likewise, and list them for the `dot` to fetch.
#pragma once

#include <map>
#include <vector>

#include "cpu/blocks.h"
#include "cpu/lookahead.h"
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

/// An access whose rows are fetched by its own nest, or by a later `dot`.
struct Rows {
  const ir::Op* access = nullptr;
  std::optional<Lookahead> lookahead;
  std::optional<FetchList> list;  ///< Takes the next tile.
  bool startsList = false;
  Buffer record;  ///< With a list; as a Stream's.
};

/// What one step does about prefetching.
struct Prefetches {
  std::vector<Stream> observed;
  std::vector<Stream> streams;  ///< To fetch. Their rows are as long as the nest's.
  std::vector<Rows> rows;
  std::vector<Rows> soleRows;     ///< Gathered.
  std::optional<FetchList> list;  ///< Of a `dot`.

  void beforeNest(Frame& frame) const;
};

/// By each step's first op.
std::map<ir::OpId, Prefetches> planPrefetches(Frame& frame, const Schedule& schedule, Scratch& scratch);

/// Loops over the first `count` rows of a nest, and gives what the last carries on.
ir::Values prefetchingRows(Frame& frame, const Prefetches& prefetches, ir::Value count, const ir::Values& initial,
                           const VectorBuilder::Trip& row);

}  // namespace tilework::cpu
