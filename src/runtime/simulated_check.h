// `tilework check` for kernels that schedule themselves, whose mistakes only the simulator can see.
#pragma once

#include <optional>
#include <vector>

#include "check/checker.h"
#include "runtime/backend.h"

namespace tilework::runtime {

/// Runs a simulated executable, on copies of the arguments if they are `remote`. The first fault ends the launch, and
/// becomes a finding. False as for Executable::launch.
bool checkBySimulating(const Executable& simulated, Launch launch, const std::optional<check::RemoteMemory>& remote,
                       std::vector<check::Finding>& findings);

}  // namespace tilework::runtime
