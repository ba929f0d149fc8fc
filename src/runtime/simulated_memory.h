#pragma once

#include "gpu/recipe.h"
#include "ir/function.h"
#include "runtime/launch.h"
#include "sim/simulator.h"

namespace tilework::runtime {

/// What a simulated kernel may reach; nothing if the arguments do not tell.
std::optional<std::vector<sim::MemoryRange>> simulatedMemory(const Launch& launch,
                                                             const std::vector<ir::Parameter>& parameters,
                                                             const gpu::LaunchRecipe& recipe);

}  // namespace tilework::runtime
