// Executes the thread IR of an AMD kernel on the CPU, as LLVM's manual and AMD's give it meaning, and reports what
// hardware would get wrong silently. docs/simulator.md says what is modelled.
#pragma once

#include <memory>

#include "ir/function.h"
#include "sim/simulator.h"

namespace tilework::sim::amd {

struct Code;

/// Decoded thread IR. Immutable, so several threads may launch from it at once.
class Kernel {
 public:
  /// `threads` must outlive it. An instruction that is not modelled is an Error.
  Kernel(const ir::Function& threads, int lanes, int sharedBytes);

  /// Runs to the end on the calling thread, with at most `residentBlocks` blocks under way unless the launch is
  /// cooperative. A fault is an Error whose code starts with "sim-".
  void launch(const Launch& launch, int residentBlocks) const;

 private:
  std::shared_ptr<const Code> code_;
};

}  // namespace tilework::sim::amd
