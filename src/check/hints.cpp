#include "check/hints.h"

#include <bit>

#include "support/format.h"

namespace tilework::check {
namespace {

using namespace ir;

class HintedTile {
 public:
  HintedTile(const Type& type, const uint64_t* values) : type_(type), values_(values), strides_(type.rank(), 1) {
    for (int axis = type.rank() - 1; axis > 0; --axis) strides_[axis - 1] = strides_[axis] * type.shape[axis];
  }

  /// A run is consecutive along any axis, since `multiple_of(pointers, [16, 16])` is written of rows that start
  /// aligned.
  void testDivisor(uint64_t divisor, BrokenPromise& broken) const {
    std::vector<bool> isBroken(type_.size());
    for (size_t i = 0; i < isBroken.size(); ++i) {
      isBroken[i] = values_[i] % divisor != 0;
      for (int axis = 0; axis < type_.rank() && isBroken[i]; ++axis) {
        if (positionOf(i, axis) > 0 && continuesRun(i, axis)) isBroken[i] = isBroken[i - strides_[axis]];
      }
      if (!isBroken[i]) continue;
      if (broken.elements.empty()) broken.message = strf("{} is taken to be a multiple of {}", show(i), divisor);
      broken.elements.push_back(i);
    }
  }

  void testRuns(int axis, size_t length, bool isConsecutive, BrokenPromise& broken) const {
    for (size_t i = 0, size = type_.size(); i < size; ++i) {
      const size_t distance = positionOf(i, axis) % length;
      if (distance == 0) continue;
      const size_t first = i - distance * strides_[axis];
      const uint64_t step = isConsecutive ? stepAfter(first, axis) : 0;
      if (values_[i] == truncateTo(type_.element, values_[first] + distance * step)) continue;
      if (broken.elements.empty()) {
        broken.message = strf("runs of {} elements are taken to be {}, but {} follows {}", length,
                              isConsecutive ? "consecutive" : "equal", show(i), show(i - strides_[axis]));
      }
      broken.elements.push_back(i);
    }
  }

 private:
  size_t positionOf(size_t i, int axis) const { return i / strides_[axis] % type_.shape[axis]; }

  /// The IR's pointers have no pointee, so any size of an element will do.
  uint64_t stepAfter(size_t i, int axis) const {
    const uint64_t gap = values_[i + strides_[axis]] - values_[i];
    return type_.element == Scalar::Ptr && gap <= 8 && std::has_single_bit(gap) ? gap : 1;
  }

  bool continuesRun(size_t i, int axis) const {
    const size_t previous = i - strides_[axis];
    return values_[i] == truncateTo(type_.element, values_[previous] + stepAfter(previous, axis));
  }

  std::string show(size_t i) const {
    if (type_.element == Scalar::Ptr) return strf("the address {:#x}", values_[i]);
    return strf("{}", signExtend(type_.element, values_[i]));
  }

  const Type& type_;
  const uint64_t* values_;
  std::vector<size_t> strides_;
};

}  // namespace

BrokenPromise testHint(const Op& hint, const Type& type, const uint64_t* values) {
  const HintedTile tile(type, values);
  BrokenPromise broken;
  if (hint.attr(1) > 1) tile.testDivisor(hint.attr<uint64_t>(1), broken);
  if (hint.attr(2) > 1) tile.testRuns(hint.attr(0), hint.attr(2), true, broken);
  if (hint.attr(3) > 1) tile.testRuns(hint.attr(0), hint.attr(3), false, broken);
  return broken;
}

}  // namespace tilework::check
