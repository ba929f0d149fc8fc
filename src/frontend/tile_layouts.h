// What `tile.type.layout` answers. A layout is an object of the Host's, which the kernel has given to some tiles and
// which the others inherit. It only informs the kernel: the back end works out layouts anew, from the IR's pins.
#pragma once

#include "frontend/object.h"

namespace tilework::frontend {

class Context;

class TileLayouts {
 public:
  /// An open layout gives way to any other that it meets.
  void name(ir::Value tile, Object layout, bool isOpen) {
    named_[tile] = {std::move(layout), isOpen};
    isUsed_ = true;
  }
  void carry(ir::Value loopArgument, ir::Value initial) { initial_[loopArgument] = initial; }
  /// None for a tile that was not computed from any with a layout.
  Object of(Context& context, ir::Value tile);

 private:
  struct Named {
    Object layout;
    bool isOpen = true;
  };
  Named derive(Context& context, ir::Value tile) const;

  ir::Table<ir::Value, Named> named_;
  ir::Table<ir::Value, ir::Value> initial_;
  uint32_t derived_ = 0;  ///< The values before this one have what they inherit.
  bool isUsed_ = false;
};

}  // namespace tilework::frontend
