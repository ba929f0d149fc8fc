// Checks that ordinary instructions leave alone the registers of a wgmma in flight, and that a wgmma.fence separates
// their accesses from the next wgmma.
//
// A mov between registers counts as a renaming, since that is what the assembler makes of the copies at a
// loop's edge: the destination inherits the source's state.
#pragma once

#include <cstddef>
#include <vector>

#include "sim/knowledge.h"
#include "sim/program.h"
#include "sim/shadow.h"

namespace tilework::sim {

/// Finds the registers that need watching, and the instructions that touch them.
void markWgmmaRegisters(Kernel& kernel);

class WgmmaRegisters {
 public:
  void noteOrdinaryUse(const Context& context);
  void noteFence(Time now) { fencedAt_ = now; }
  /// The instruction's results are its accumulators, and its first `fragments` inputs hold matrix A.
  void noteWgmma(const Context& context, size_t fragments);

 private:
  struct State {
    Access accumulated;  ///< By the last wgmma that had it as an accumulator.
    Access multiplied;   ///< By the last that had it as part of A.
    Access read;
    Access written;
  };

  State& stateOf(const Context& context, Reg reg);
  void rename(const Context& context);
  void requireFence(const Context& context, Reg reg, const Access& use) const;

  std::vector<State> states_;
  Time fencedAt_ = 0;
};

}  // namespace tilework::sim
