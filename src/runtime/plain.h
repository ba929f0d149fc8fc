// GPU code with Triton's calling convention, for callers that load and launch the binary themselves.
//
// Its parameters are those of the IR function and no others, and it runs one block for each program, so it has no TMA,
// persistence or reciprocals. No launcher of ours sees the arguments, so its facts are what the caller promises.
#pragma once

#include <memory>
#include <vector>

#include "runtime/kernel.h"

namespace tilework::runtime {

struct Promises {
  std::vector<opt::ArgumentFacts> arguments;  ///< For each parameter.
  /// No offset overflows its type, and neither does a scalar that follows from a program id.
  bool offsetsFit32Bits = false;
  bool hasFewPrograms = false;  ///< As in gpu::Hints.
};

struct PlainKernel {
  std::shared_ptr<Kernel> kernel;
  const Variant* variant = nullptr;  ///< Its report has the threads and the shared memory to launch it with.
};

/// `model` is the same kernel for a simulated GPU. Needs ptxas, and never touches a GPU's driver.
PlainKernel compilePlain(const Kernel& model, const Promises& promises);

}  // namespace tilework::runtime
