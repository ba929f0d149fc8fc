// Compiled code for a real GPU, which is loaded into each context that launches it.
#pragma once

#include "nvidia/driver.h"
#include "runtime/backend.h"

namespace tilework::runtime {

/// `device` must outlive it.
std::unique_ptr<Executable> makeCudaExecutable(const nvidia::Device& device, nvidia::Program program,
                                               std::vector<ir::Scalar> parameterTypes, nvidia::Assembly assembly,
                                               bool isCooperative);

}  // namespace tilework::runtime
