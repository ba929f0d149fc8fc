// The choices a user can make about GPU code. None of them changes a kernel's meaning, beyond float rounding.
#pragma once

#include "gpu/transformations.h"

namespace tilework::gpu {

/// What the launcher has seen of a launch, beyond the facts in the IR. It only steers estimates.
struct Hints {
  bool hasFewPrograms = false;     ///< Their threads would leave half of the device empty.
  bool rowsStraddleLines = false;  ///< A product's strides are not all multiples of a cache line.

  bool operator==(const Hints&) const = default;
};

struct Options {
  int numWarps = 4;  ///< A power of two up to 32.
  int numStages = 3;
  int maxRegisters = 0;  ///< For each thread; 0 leaves it to the compiler.
  bool fuseMultiplyAdd = true;
  Overrides overrides;
  Hints hints;
  bool isCooperative = false;  ///< All programs run at once, each in a block of its own.
  bool isTraced = false;       ///< The function has the parameters of gpu/trace.h.
  bool isExplicit = false;     ///< The kernel schedules itself, even if it has none of the ops for that.

  bool allows(Transformation transformation) const { return overrides.allows(transformation); }
};

}  // namespace tilework::gpu
