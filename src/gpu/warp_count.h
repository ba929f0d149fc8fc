// Chooses `num_warps` for a kernel whose language has no such hint.
#pragma once

#include "ir/function.h"

namespace tilework::gpu {

/// Works on the front end's output.
int suitableWarps(const ir::Function& fn);

}  // namespace tilework::gpu
