// Cuts long stretches of vector IR into pieces that become functions of their own, since LLVM's time grows faster than
// the size of a function.
#pragma once

#include <span>
#include <vector>

#include "ir/function.h"

namespace tilework::llvm {

/// Consecutive ops of one region.
struct Piece {
  std::span<const ir::OpId> ops;
  bool isFunction = false;
  // These are for a function. They hold no constants, and beside each splat its scalar.
  ir::Values inputs;
  ir::Values outputs;
  bool asserts = false;
};

class Pieces {
 public:
  explicit Pieces(const ir::Function& fn);

  /// In order, they cover the region. A region of ordinary size is one piece that stays where it is.
  std::vector<Piece> of(ir::RegionId region) const;

 private:
  void measure(ir::RegionId region);
  void noteUse(ir::Value value);
  Piece asFunction(std::span<const ir::OpId> ops) const;
  void forEachNeeded(ir::Value used, const std::function<void(ir::Value)>& visit) const;

  /// Ops are numbered in source order, and the end of each region takes a number too.
  struct Extent {
    int first = 0;
    int end = 0;
  };

  const ir::Function& fn_;
  int next_ = 0;
  ir::Table<ir::OpId, Extent> extents_;
  ir::Table<ir::Value, int> definitions_;
  ir::Table<ir::Value, int> lastUses_;
};

}  // namespace tilework::llvm
