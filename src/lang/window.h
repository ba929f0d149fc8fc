// Tensor descriptors and block pointers. Both are a block-sized window on a strided array, and both become plain
// pointer arithmetic, from which a back end recovers the structure as it does for any other access.
#pragma once

#include <cstdint>
#include <vector>

#include "lang/memory.h"
#include "lang/tile.h"

namespace tilework::lang {

struct Window {
  Tile base;
  std::vector<Tile> extents;
  std::vector<Tile> strides;  ///< In elements, as int64.
  std::vector<Tile> offsets;  ///< Where a block pointer stands. A descriptor has none: each access brings its own.
  ir::Shape block;
  bool padsWithNan = false;

  bool isDescriptor() const { return offsets.empty(); }
  DType element() const { return base.dtype.pointee(); }
};

/// The last stride is taken to be 1. The last offset of each access is promised to be a multiple of 16 bytes.
Window makeDescriptor(ir::Builder& b, Window parts);
/// Promises the same of the base and the other strides, as a kernel that makes a descriptor does. Of a descriptor that
/// comes as an argument, the launcher finds out.
Window promiseAlignment(ir::Builder& b, Window descriptor);
Window makeBlockPointer(ir::Builder& b, Window parts);
Window advance(ir::Builder& b, Window blockPointer, const std::vector<Tile>& distances);

/// The block of a descriptor that starts at `offsets`, masked on every side.
Place placeOfBlock(ir::Builder& b, const Window& descriptor, const std::vector<Tile>& offsets);
/// The same for a descriptor of blocks with one row, taken from each of `rows`.
Place placeOfRows(ir::Builder& b, const Window& descriptor, const Tile& rows, const Tile& column);
/// The block that a block pointer stands on, masked at both ends of `checkedAxes`.
Place placeOfBlock(ir::Builder& b, const Window& blockPointer, const std::vector<int64_t>& checkedAxes);

/// What a load gives outside the array.
Tile padding(ir::Builder& b, const Window& window, bool withNan);

}  // namespace tilework::lang
