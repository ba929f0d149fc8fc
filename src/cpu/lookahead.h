// Finds where a gather of rows will go next, by reading further along its list of indices.
//
// In `load(table + load(ids + i)[:, None] * WIDTH + columns)`, the indices that follow those of one tile usually belong
// to the next trip or the next program. Their rows have to be on their way long before, since each misses every cache.
// An index is only read ahead within the page of one that the program itself reads, so this cannot fault, and it only
// steers a prefetch.
#pragma once

#include <functional>
#include <optional>

#include "cpu/frame.h"

namespace tilework::cpu {

/// Where a row of an access with at most two axes starts. None if the row turns out not to be contiguous.
ir::Value startOfRow(Frame& frame, const ir::Op& access, ir::Value row);

class Lookahead {
 public:
  /// Needs an access whose pointer comes from one load of consecutive indices in `region`: one for each row, or one for
  /// the whole tile.
  static std::optional<Lookahead> find(Frame& frame, const ir::Op& access, ir::RegionId region);

  int indicesFor(int rows) const { return (rows + rowsPerIndex_ - 1) / rowsPerIndex_; }
  /// Whether the row's index is the first of a page, so that those after it could not be read ahead.
  ir::Value opensPage(Frame& frame, ir::Value row) const;
  /// Calls `use` with where `row` would start if it took the index that is `lead` later, an i64. The code that `use`
  /// emits is skipped where that index cannot be read.
  void withLaterRow(Frame& frame, ir::Value row, ir::Value lead, const std::function<void(ir::Value)>& use) const;

 private:
  /// An operand of the load of indices, at the row's index.
  ir::Value operandAt(Frame& frame, size_t operand, ir::Value row) const;

  const ir::Op* access_ = nullptr;
  const ir::Op* indices_ = nullptr;
  ir::Values dependents_;  ///< The values between the two.
  int rowsPerIndex_ = 1;
};

}  // namespace tilework::cpu
