// Rough estimates of how long tile IR runs.
#pragma once

#include <cstdint>

#include "ir/function.h"

namespace tilework::cpu {

/// In operations on one element, of which a core does some tens in a nanosecond.
struct Work {
  int64_t once = 1;   ///< With one trip for each loop of unknown length.
  bool isAll = true;  ///< There is no such loop.
};

Work workOf(const ir::Function& fn, ir::RegionId region);

/// Whether the op is a loop that may be waiting for another program.
bool mayWait(const ir::Function& fn, const ir::Op& op);

}  // namespace tilework::cpu
