#include "check/tensors.h"

#include <algorithm>
#include <cstdlib>

#include "analysis/usage.h"
#include "support/format.h"

namespace tilework::check {

Tensor::Tensor(std::string parameter, const Argument& given)
    : name(std::move(parameter)), argument(given), span_(given.storage.value_or(Range{})) {
  if (!given.layout) return;
  const Layout& layout = *given.layout;
  span_ = {given.bits, given.bits};
  if (std::ranges::count(layout.shape, 0) > 0) return;
  std::vector<Axis> axes{{1, static_cast<uint64_t>(layout.elementBytes)}};
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const int64_t stride = layout.strides[axis];
    if (stride < 0) span_.begin += (layout.shape[axis] - 1) * stride;
    if (stride == 0 || layout.shape[axis] == 1) continue;
    axes.push_back({static_cast<uint64_t>(std::abs(stride)), static_cast<uint64_t>(layout.shape[axis])});
  }
  std::ranges::stable_sort(axes, {}, &Axis::stride);
  uint64_t covered = 1;
  bool hasGaps = false;
  bool interleaves = false;
  for (const Axis& axis : axes) {
    hasGaps |= axis.stride > covered;
    interleaves |= axis.extent > 1 && axis.stride < covered;
    covered += (axis.extent - 1) * axis.stride;
  }
  span_.end = span_.begin + covered;
  // Where axes interleave, as those of sliding windows do, only the ends are known.
  if (hasGaps && !interleaves) axes_.assign(axes.rbegin(), axes.rend());
}

bool Tensor::hasByte(uint64_t address) const {
  uint64_t rest = address - span_.begin;
  for (const Axis& axis : axes_) {
    if (rest / axis.stride >= axis.extent) return false;
    rest %= axis.stride;
  }
  return true;
}

int64_t Tensor::offsetOf(uint64_t address) const {
  const int64_t bytes = argument.layout ? argument.layout->elementBytes : argument.elementBytes;
  const auto distance = static_cast<int64_t>(address - argument.bits);
  return distance / bytes - (distance % bytes < 0 ? 1 : 0);
}

std::string Tensor::title() const {
  if (!argument.layout) return strf("'{}'", name);
  const Index& shape = argument.layout->shape;
  return strf("'{}' of shape ({}{})", name, join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::vector<Tensor> tensorsOf(const ir::Function& fn, const std::vector<Argument>& arguments) {
  const analysis::Usage usage = analysis::usageOf(fn);
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < arguments.size(); ++i) {
    Tensor& tensor = tensors.emplace_back(fn.parameters[i].name, arguments[i]);
    tensor.mayBeWritten = usage.hasForeignPointers;
    for (size_t writer = 0; writer < arguments.size() && arguments[i].storage; ++writer) {
      const std::optional<Range>& written = arguments[writer].storage;
      tensor.mayBeWritten |= usage.parameters[writer].written && (!written || written->overlaps(*arguments[i].storage));
    }
  }
  return tensors;
}

}  // namespace tilework::check
