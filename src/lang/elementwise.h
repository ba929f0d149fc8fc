// The user's own code for each element: a piece of PTX, or a function of scalars.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lang/reduce.h"

namespace tilework::lang {

struct Assembly {
  std::string text;
  std::string constraints;  ///< As LLVM spells them: "=r,r,l".
  std::vector<DType> results;
  bool isPure = true;
  int64_t pack = 1;          ///< How many elements each run of the text takes. Narrow ones share 32-bit registers.
  std::string declarations;  ///< What the text needs outside the kernel.
};

/// A GPU gets the text as it is. For any other target it is translated.
Tiles applyAssembly(ir::Builder& b, const Assembly& assembly, const Tiles& arguments, bool isForGpu);

/// `function` takes `pack` scalars of each tile, and gives `pack` of each result.
Tiles mapElements(ir::Builder& b, const Tiles& arguments, int64_t pack, const Combiner& function);

}  // namespace tilework::lang
