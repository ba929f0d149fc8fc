// Reduces in each trip of a loop what the loop only accumulates in order to reduce it afterwards.
//
//   for ...: total += x          becomes          for ...: total += sum(x)
//   sum(total)
//
// The first suits a GPU, whose threads keep `total` in registers. Here it would be a tile in scratch, cleared, updated
// in every trip and read again.
#pragma once

#include "ir/function.h"

namespace tilework::cpu {

/// Also for maxima and minima. It leaves regions shared between ops, so a Rewriter has to run next.
void reduceEarly(ir::Function& fn);

}  // namespace tilework::cpu
