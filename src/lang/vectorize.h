// Runs code that was written for scalars on every element of tiles.
#pragma once

#include "ir/builder.h"

namespace tilework::lang {

/// Emits a copy of `region` for arguments of one shape, and returns its yields in that shape. What does not depend on
/// an element stays scalar. Branches become masks, and a loop runs until its last element has left it. Memory is
/// accessed and assertions are checked only where `active`, an i1 scalar or tile, holds.
ir::Values vectorize(ir::Builder& b, ir::RegionId region, const ir::Values& arguments, const ir::Shape& shape,
                     ir::Value active);

}  // namespace tilework::lang
