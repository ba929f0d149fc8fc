#include "gpu/tensor_boxes.h"

#include <algorithm>

#include "support/error.h"

namespace tilework::gpu {

namespace {

constexpr int kLongestSide = 256;
constexpr int kShortestRowBytes = 16;
constexpr int kUsualRows = 16;

void setBox(TensorMap& map, const ir::Shape& box) {
  map.box = {box, map.tile.innerAxis, map.tile.elementBytes};
  map.recipe.swizzleBytes = map.box.swizzleBytes();
  for (size_t i = 0; i < map.axes.size(); ++i) map.recipe.dimensions[i].box = box[map.axes[i]];
}

bool fitsWarps(TensorMap& map, const Layout& layout) {
  const Panels& tile = map.tile;
  const int outerAxis = 1 - tile.innerAxis;
  const auto along = [&](const std::vector<Bits>& images, int axis) {
    return (unionOf(images) & axisBits(tile.shape, axis)) >> std::countr_zero(axisBits(tile.shape, axis));
  };
  const auto withinOneWarp = [&](int axis) {
    return 1 << std::countr_zero(along(layout.warps, axis) | tile.shape[axis]);
  };
  const auto spannedByLanes = [&](int axis) { return 1 << std::bit_width(along(layout.lanes, axis)); };

  ir::Shape box(2);
  box[tile.innerAxis] = std::min(tile.rowBytes() / tile.elementBytes, withinOneWarp(tile.innerAxis));
  box[outerAxis] = std::min({std::max(kUsualRows, spannedByLanes(outerAxis)), withinOneWarp(outerAxis), kLongestSide});
  setBox(map, box);
  return (unionOf(layout.lanes) & ~boxBits(map)) == 0 && map.box.rowBytes() >= kShortestRowBytes;
}

}  // namespace

Bits boxBits(const TensorMap& map) {
  Bits bits = 0;
  for (const int axis : map.axes) bits |= (map.box.shape[axis] - 1) << std::countr_zero(axisBits(map.tile.shape, axis));
  return bits;
}

bool chooseLoadBox(TensorMap& map) {
  ir::Shape box = map.tile.shape;
  if (map.tile.rows() > 1) box[map.tile.innerAxis] = map.tile.rowBytes() / map.tile.elementBytes;
  // Only the outermost axis can be cut without scattering the pieces.
  box[map.axes.back()] = std::min(box[map.axes.back()], kLongestSide);
  setBox(map, box);
  return *std::max_element(box.begin(), box.end()) <= kLongestSide;
}

Layout chooseStoreBox(TensorMap& map, const Layout& layout) {
  if (fitsWarps(map, layout)) return layout;
  const Panels& tile = map.tile;
  const Layout oneWarp = blockedLayout({}, 0, 1, {1, 1 << layout.lanes.size()});
  Layout chosen = blockedWithinWarps(tile.shape, tile.innerAxis, kShortestRowBytes / tile.elementBytes, oneWarp);
  // The warps take the highest rows that no lane has, and are copies where there are too few.
  while (chosen.warps.size() < layout.warps.size()) {
    chosen.warps.push_back(std::bit_floor(chosen.registers & axisBits(tile.shape, 1 - tile.innerAxis)));
    chosen.registers &= ~chosen.warps.back();
  }
  TW_CHECK(fitsWarps(map, chosen));
  return chosen;
}

}  // namespace tilework::gpu
