// The bounds of a run-time loop over a range.
#pragma once

#include <array>

#include "frontend/object.h"

namespace tilework::frontend {

struct Bounds {
  std::array<ir::Value, 3> values;  ///< Start, stop and step.
  lang::DType counter;              ///< As the kernel sees it.
  lang::DType index;                ///< As the IR counts: signed, and wide enough for every bound.
};

Bounds boundsOf(ir::Builder& b, const Range& range);
void assertNonZero(ir::Builder& b, ir::Value step);

}  // namespace tilework::frontend
