// Launches that run on the checker in place of their device, for `tilework check` and TRITON_INTERPRET.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "check/checker.h"
#include "runtime/backend.h"

namespace tilework::runtime {

enum class InspectionMode : uint8_t {
  Check,      ///< Reports mistakes and goes on. Autotuning runs each config once.
  Interpret,  ///< Stops at the first stray access. Autotuning takes the first config.
  Simulate,   ///< As Check, on the simulator of the place's GPU, and ending each launch at its first mistake.
};

/// What such a launch needs beyond its arguments. The functions are called on the launching thread.
struct Inspection {
  bool findsNans = false;
  std::map<std::string, check::Layout> layouts;  ///< By the parameter's name in the IR.
  decltype(check::Options::probe) probe;
  /// Called at the end of each launch in the mode Check, also of one that throws.
  std::function<void(const ir::Function&, const Launch&, const std::vector<check::Finding>&)> report;
};

/// Takes the launches that are meant for `place`. They must have an `inspection`.
const Backend& inspectingBackend(const Backend& place, InspectionMode mode);

}  // namespace tilework::runtime
