#include "cpu/shapes.h"

#include <algorithm>

namespace tilework::cpu {

using namespace ir;

int innermostAxis(const Shape& shape) {
  const int last = static_cast<int>(shape.size()) - 1;
  for (int axis = last; axis >= 0; --axis) {
    if (shape[axis] > 1) return axis;
  }
  return last;
}

int rowBytesOf(const Function& fn, const Op& access) {
  const Shape& shape = fn.shape(access.operands[0]);
  return shape[innermostAxis(shape)] * bytesOf(fn.element(access.operands[2]));
}

int rowCountOf(const Function& fn, const Op& access) {
  const Shape& shape = fn.shape(access.operands[0]);
  return static_cast<int>(elementCount(shape) / shape[innermostAxis(shape)]);
}

bool sameButForUnitAxes(Shape a, Shape b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return a == b;
}

const Op* soleCombiner(const Function& fn, const Op& op) {
  const Region& region = fn[op.regions[0]];
  if (region.ops.size() != 1 || region.yields.size() != 1) return nullptr;
  const Op& only = fn[region.ops[0]];
  const bool fits = has(only.code, kCommutative) && only.results == region.yields &&
                    std::is_permutation(region.args.begin(), region.args.end(), only.operands.begin());
  return fits ? &only : nullptr;
}

Value transposed(Builder& b, Value tile, const Attributes& order) {
  Type type{b.fn.element(tile)};
  for (const int64_t axis : order) type.shape.push_back(b.fn.shape(tile)[axis]);
  return b.emit(Opcode::Transpose, type, {tile}, order);
}

}  // namespace tilework::cpu
