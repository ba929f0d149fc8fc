// How much of a tile matters. Where a tile hangs over the edge of the output, the masks of the stores discard its last
// rows and columns, so neither they nor what only feeds them need computing.
#pragma once

#include <vector>

#include "analysis/nesting.h"
#include "analysis/views.h"

namespace tilework::cpu {

class Extents {
 public:
  Extents(const ir::Function& fn, analysis::Views& views);

  /// Indices along the axis, from each of which on the tile's elements have no effect.
  std::vector<analysis::Polynomial> limitsOf(ir::Value tile, int axis);

 private:
  const ir::Function& fn_;
  analysis::Views& views_;
  analysis::Nesting nesting_;
  std::vector<analysis::Polynomial> candidates_;
};

}  // namespace tilework::cpu
