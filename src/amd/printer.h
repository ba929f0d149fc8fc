// Prints finished thread IR as an LLVM module.
#pragma once

#include <string>

#include "gpu/recipe.h"
#include "ir/function.h"

namespace tilework::amd {

inline constexpr const char* kTriple = "amdgcn-amd-amdhsa";

std::string printModule(const ir::Function& threads, const gpu::LaunchRecipe& recipe, bool mayFuse);

/// A symbol that resembles the kernel's name.
std::string entryName(const std::string& name);

}  // namespace tilework::amd
