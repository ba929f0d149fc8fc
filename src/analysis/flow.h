// How values pass unchanged into and out of regions.
#pragma once

#include "ir/function.h"

namespace tilework::analysis {

/// A value that a loop carries, or a result of `if`.
struct Merge {
  ir::OpId op;       ///< None for any other value.
  size_t index = 0;  ///< Among the op's results.
};

class Flow {
 public:
  explicit Flow(const ir::Function& fn);

  /// Covers the results of `for`, `while` and `if`, and the arguments of their regions apart from a loop's index.
  Merge mergeOf(ir::Value value) const { return merges_.get(value); }
  /// The two values that meet: initial and next, or those of the two branches.
  ir::Values sourcesOf(Merge merge) const;

 private:
  const ir::Function& fn_;
  ir::Table<ir::Value, Merge> merges_;
};

}  // namespace tilework::analysis
