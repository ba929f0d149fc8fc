// By how much an integer or a pointer usually grows along an axis.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "ir/function.h"

namespace tilework::cpu {

/// This only guides choices, so it may be wrong where a remainder wraps or a quotient repeats. Unlike a view, it also
/// speaks of one axis of a tile whose other axes are gathered.
class Strides {
 public:
  explicit Strides(const ir::Function& fn) : fn_(fn) {}

  std::optional<int64_t> along(ir::Value value, int axis);

 private:
  std::optional<int64_t> derive(const ir::Op& op, int axis);
  std::optional<int64_t> throughReshape(const ir::Op& op, int axis);

  const ir::Function& fn_;
  std::map<std::pair<ir::Value, int>, std::optional<int64_t>> known_;
};

}  // namespace tilework::cpu
