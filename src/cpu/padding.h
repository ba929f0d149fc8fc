// Finds the part of a row that is only padding.
//
// After `x = load(p + i, mask=i < n, other=-inf)`, all elements of x from n on are equal, and so are those of
// `exp(x - peak)`. A block size rounded up to a power of two makes that up to half of a row.
#pragma once

#include <map>
#include <optional>

#include "analysis/views.h"

namespace tilework::cpu {

class Padding {
 public:
  Padding(const ir::Function& fn, analysis::Views& views, int axis) : fn_(fn), views_(views), axis_(axis) {}

  /// The index along the axis from which on none of the tiles changes, if there is one: 0 if they never do.
  std::optional<analysis::Polynomial> startOf(const ir::Values& tiles);

 private:
  std::optional<analysis::Polynomial> derive(const ir::Op& op);

  const ir::Function& fn_;
  analysis::Views& views_;
  int axis_;
  std::map<ir::Value, std::optional<analysis::Polynomial>> known_;
};

/// The index along the axis from which on a loaded tile is zero.
std::optional<analysis::Polynomial> startOfZeros(const ir::Function& fn, analysis::Views& views, ir::Value tile,
                                                 int axis);

}  // namespace tilework::cpu
