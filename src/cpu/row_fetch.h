// Prefetching for accesses to several rows.
//
// A nest fetches its rows a few ahead, and runs on into the tile that it expects next: one as far on as the last move
// that the access made twice in a row. In a loop with a `dot`, it only lists that tile, and the `dot` fetches it while
// it computes. Gathered rows are found as lookahead.h describes.
#pragma once

#include <optional>
#include <vector>

#include "cpu/blocks.h"
#include "cpu/lookahead.h"

namespace tilework::cpu {

/// The processor's own prefetcher finds the rest of a longer row.
inline constexpr int kLongestBurstBytes = 1024;

struct Rows {
  const ir::Op* access = nullptr;
  std::optional<Lookahead> lookahead;
  Buffer record;  ///< Of its moves. Outlasts the program; whatever it holds at first can only cause useless prefetches.
  std::optional<FetchList> list;
  bool startsList = false;

  static ir::Type recordType();
  int piecesInRow(const ir::Function& fn) const;
  void fetchGathered(Frame& frame, ir::Value row) const;
  /// A long burst would stall the nest, which therefore fetches `laterRow` a vector at a time as it works on its own.
  bool isFetchedAlong(const ir::Function& fn) const;
  ir::Value laterRow(Frame& frame) const;
};

/// Loops over the first `count` rows of a nest, and gives what the last carries on.
ir::Values prefetchingRows(Frame& frame, const std::vector<Rows>& accesses, ir::Value count, const ir::Values& initial,
                           const VectorBuilder::Trip& row);

}  // namespace tilework::cpu
