// Tiles of any size. Targets know only extents that are powers of two, so the others are rounded up. The added elements
// hold anything at all, and each op through which they could be noticed masks them.
#pragma once

#include "ir/function.h"

namespace tilework::lang {

void padOddShapes(ir::Function& fn);

}  // namespace tilework::lang
