// Turns code on large tiles into a loop over their strips.
#pragma once

#include "analysis/cuts.h"

namespace tilework::opt {

/// `scope` becomes the loop's body. It holds all that is cut, and yields nothing. Every store must be cut, and the
/// caller has checked that the order of the strips cannot matter.
void runInStrips(ir::Function& fn, const analysis::Cuts& cuts, ir::RegionId scope);

}  // namespace tilework::opt
