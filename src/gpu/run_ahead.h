// Which loads a producer can make, on warps of its own that run ahead of the program.
#pragma once

#include "analysis/effects.h"
#include "analysis/nesting.h"

namespace tilework::gpu {

class RunAhead {
 public:
  RunAhead(const ir::Function& fn, const analysis::Nesting& nesting, const analysis::Aliases& aliases)
      : fn_(fn), nesting_(nesting), aliases_(aliases) {}

  /// Why a producer cannot make the load, or null.
  const char* obstacleTo(ir::OpId load) const;
  /// All that the producer must compute to make it.
  ir::Values inputsOf(ir::OpId load) const;
  /// The user's innermost loop around an op.
  ir::OpId loopAround(ir::OpId id) const;

 private:
  /// Whether nothing that the load must follow comes before it, or in a loop with it.
  bool isFreeOfOrder(ir::OpId load) const;
  ir::Values controlsAround(ir::OpId load) const;
  bool canCompute(const ir::Values& values) const;

  const ir::Function& fn_;
  const analysis::Nesting& nesting_;
  const analysis::Aliases& aliases_;
};

}  // namespace tilework::gpu
