// The choices a user can make about GPU code. None of them changes a kernel's meaning, beyond float rounding.
#pragma once

#include "gpu/transformations.h"

namespace tilework::gpu {

struct Options {
  int numWarps = 4;  ///< A power of two up to 32.
  int numStages = 3;
  int maxRegisters = 0;  ///< For each thread; 0 leaves it to the compiler.
  bool fuseMultiplyAdd = true;
  Overrides overrides;

  bool allows(Transformation transformation) const { return overrides.allows(transformation); }
};

}  // namespace tilework::gpu
