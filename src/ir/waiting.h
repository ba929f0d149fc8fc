// Tells a `while` loop that waits for another program from one that works.
#pragma once

#include <vector>

#include "ir/function.h"

namespace tilework::ir {

/// Whether the op is a `while` loop that holds an atomic or a volatile load.
bool pollsMemory(const Function& fn, const Op& op);

/// For each value that a `while` loop carries, whether it can bear on the loop's end: through the condition, a write or
/// an assertion. A count of the trips does not. If a trip changes neither those values nor memory, so will the next.
std::vector<bool> steeringValues(const Function& fn, const Op& loop);

}  // namespace tilework::ir
