// Tile IR to PTX.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/description.h"
#include "gpu/options.h"
#include "gpu/recipe.h"
#include "ir/function.h"
#include "nvidia/architectures.h"

namespace tilework::nvidia {

struct Program {
  std::string entry;  ///< The kernel's name in the PTX.
  std::string ptx;
  gpu::LaunchRecipe recipe;
  std::vector<std::string> remarks;       ///< Why each transformation did or did not apply.
  std::vector<std::string> alternatives;  ///< Schedules that may be faster, as gpu::Overrides::parse takes them.
};

using gpu::StageObserver;

/// `fn` comes from opt::specialize. `architecture` is as architectureNamed takes it.
/// Safe to call from several threads.
Program compile(ir::Function fn, std::string_view architecture, const gpu::Options& options,
                const StageObserver& observe = {}, std::vector<gpu::Fact>* facts = nullptr);

}  // namespace tilework::nvidia
