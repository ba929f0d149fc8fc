// The tiles that an explicit kernel keeps in shared memory, and the allocations in which they lie.
#pragma once

#include <map>
#include <set>

#include "analysis/nesting.h"
#include "gpu/schedule.h"

namespace tilework::gpu {

/// What an `in_shared` says.
struct Place {
  ir::Value address;
  ir::Scalar element = ir::Scalar::I8;
  ir::Shape shape;
  SharedLayout layout;
  Bits flip = 0;

  /// From the address to the end of the last element, at most.
  int bytes() const { return static_cast<int>(unionOf(layout.offsets) | flip) + layout.elementBytes; }
};

Place placeOf(const ir::Function& fn, ir::Value place);

/// Positions in an analysis::Nesting.
struct Life {
  int first = 0;
  int last = 0;
};

class Allocations {
 public:
  Allocations(const Schedule& schedule, const analysis::Nesting& nesting);

  /// The numbers of those that an address or a place may point into.
  std::set<int> behind(ir::Value value) const { return behind_.get(value); }
  /// When each needs its memory. Whatever a worker uses lives from the fork to the rejoin.
  std::map<int, Life> lives() const;

 private:
  ir::OpId find(ir::Opcode code, int fork) const;
  bool propagate(const ir::Op& op);
  /// When an op runs, as the kernel's own warps see it.
  Life spanOf(ir::OpId id) const;
  /// Those that run after it whenever it runs.
  std::vector<ir::OpId> sureToFollow(ir::OpId id) const;
  /// By when the kernel has waited for what an op ties to an mbarrier.
  int endOfPhase(ir::OpId id, ir::Value mbarrier) const;
  int endOfGroup(ir::OpId id, ir::Opcode wait) const;
  /// When an op needs the memory that it is given: for an asynchronous one, until it is sure to have finished.
  Life lifeOf(ir::OpId id) const;
  Life acrossLoops(Life life) const;

  const Schedule& schedule_;
  const ir::Function& fn_;
  const analysis::Nesting& nesting_;
  ir::Table<ir::Value, std::set<int>> behind_;
};

}  // namespace tilework::gpu
