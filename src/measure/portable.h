#pragma once

#include "ir/function.h"

namespace tilework::measure {

/// Replaces the ops of a kernel that schedules itself by portable ones that do the same work. The roles then run one
/// after another, and what they read from shared memory is unknown.
void makePortable(ir::Function& fn);

}  // namespace tilework::measure
