// What `kernel[grid](...)` does, with no Python frame on the way.
//
// A jit function and each decorator around it is a Launchable with one Stage. A call passes inwards through the stages,
// each of which may add arguments, and the innermost turns it into a launch.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "launch_call.h"
#include "runtime/kernel.h"
#include "streams.h"

namespace tilework::python {

/// A jit function's translation for one signature, set of options and back end.
struct Instance {
  std::shared_ptr<runtime::Kernel> kernel;
  std::vector<Binding> bindings;
  double frontendSeconds = 0;
  std::vector<std::pair<const runtime::Variant*, nb::object>> compiledKernels;
  nb::object firstCall;  ///< What its compiled kernels need in order to launch again.

  /// The variant's tilework.CompiledKernel.
  nb::object compiledKernel(const runtime::Variant& variant);
  /// A view of the kernel for Python, with nothing compiled.
  nb::object translation() const;
};

struct Prepared {
  std::shared_ptr<Instance> instance;
  runtime::Launch launch;
  OtherStreams streams;
};

class Stage {
 public:
  virtual ~Stage() = default;

  virtual const ParameterList& parameters() const = 0;
  /// `self` is the Launchable that holds this stage.
  virtual void prepare(nb::handle self, Call& call, Prepared& prepared) = 0;
  /// Shows Python's garbage collector the objects held, as tp_traverse does.
  virtual int traverse(visitproc visit, void* arg) const = 0;
  virtual void forgetInstances() {}
};

/// Made at the first use, since most jit functions are helpers, or are never launched.
Stage& stageOf(nb::handle launchable);

std::unique_ptr<Stage> makeKernelStage(nb::handle jitFunction);
std::unique_ptr<Stage> makeHeuristicsStage(nb::handle heuristics);
std::unique_ptr<Stage> makeAutotuneStage(nb::handle autotuner);

}  // namespace tilework::python
