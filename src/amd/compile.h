// Tile IR to LLVM text for an AMD GPU.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "amd/architectures.h"
#include "amd/messages.h"
#include "gpu/description.h"
#include "gpu/options.h"
#include "gpu/recipe.h"
#include "ir/function.h"

namespace tilework::amd {

/// After the recipe's parameters the kernel takes the grid's three extents and, if it prints, its buffer of messages.
struct Program {
  ir::Function threads;  ///< What `llvm` spells. Its name is the kernel's symbol.
  std::string llvm;
  gpu::LaunchRecipe recipe;  ///< Its shared memory is part of the code object, and no launch asks for more.
  std::vector<MessageFormat> formats;
  std::vector<std::string> remarks;
  std::vector<std::string> alternatives;  ///< As in nvidia::Program.
};

/// `fn` comes from opt::specialize. Safe to call from several threads.
Program compile(ir::Function fn, const Architecture& architecture, const gpu::Options& options,
                const gpu::StageObserver& observe = {}, std::vector<gpu::Fact>* facts = nullptr);

}  // namespace tilework::amd
