// The layout in which a global access is best made.
#pragma once

#include <utility>

#include "analysis/alignment.h"
#include "gpu/chip.h"
#include "gpu/layout.h"

namespace tilework::gpu {

/// How the elements of a load, store or atomic lie in memory. Its operands start with the pointer, mask and a value.
class AccessPattern {
 public:
  /// Only an atomic's width depends on the chip.
  AccessPattern(const ir::Function& fn, const analysis::Alignments& alignments, const ir::Op& op,
                const Chip& chip = {});

  int axis() const { return axis_; }
  int elementBytes() const { return elementBytes_; }
  /// The widest access along `axis()`, in elements.
  int width() const { return width_; }
  /// Whether a store's bounds may cut a vector, which must then be stored element by element.
  bool isRagged() const { return isRagged_; }

  /// The index bits that one access covers in this layout.
  std::vector<Bits> vectorIn(const Layout& layout) const;
  /// Gives each thread the widest accesses, and neighbouring threads neighbouring ones.
  Layout coalesced(Team team) const;
  /// `layout`, unless converting it and accessing in another one is cheaper.
  Layout bestFrom(const Layout& layout, bool shunsBarriers = false) const {
    return cheapestFrom(layout, shunsBarriers).first;
  }
  /// Of that access, with its conversion if it needs one.
  int costFrom(const Layout& layout) const { return cheapestFrom(layout, false).second; }

 private:
  /// Cache lines that a warp touches, summed over its instructions, and sectors that it writes only in part.
  int costIn(const Layout& layout) const;
  std::pair<Layout, int> cheapestFrom(const Layout& layout, bool shunsBarriers) const;

  ir::Shape shape_;
  int elementBytes_;
  bool isStore_;
  Bits repeats_ = 0;  ///< The index bits that change nothing about a load.
  int axis_ = 0;
  int contiguous_ = 1;
  int width_ = 1;
  bool isRagged_ = false;
};

}  // namespace tilework::gpu
