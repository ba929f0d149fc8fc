#include "cpu/strides.h"

#include <algorithm>

#include "cpu/shapes.h"

namespace tilework::cpu {

using namespace ir;

std::optional<int64_t> Strides::along(Value value, int axis) {
  if (!fn_.type(value).isTile() || fn_.shape(value)[axis] == 1) return 0;
  if (const auto found = known_.find({value, axis}); found != known_.end()) return found->second;
  const Op* op = fn_.definer(value);
  const std::optional<int64_t> step = op != nullptr ? derive(*op, axis) : std::nullopt;
  return known_[{value, axis}] = step;
}

std::optional<int64_t> Strides::derive(const Op& op, int axis) {
  if (op.code == Opcode::Iota) return 1;
  if (op.code == Opcode::Splat || op.code == Opcode::Broadcast) return along(op.operands[0], axis);
  if (op.code == Opcode::Transpose) return along(op.operands[0], op.attr(axis));
  if (op.code == Opcode::Reshape) return throughReshape(op, axis);
  if (!has(op.code, kElementwise)) return std::nullopt;
  const auto small = [](std::optional<int64_t> x) { return x && *x > -INT32_MAX && *x < INT32_MAX; };
  const auto a = along(op.operands.front(), axis);
  const auto b = along(op.operands.back(), axis);
  if (!small(a) || !small(b)) return std::nullopt;
  if (std::all_of(op.operands.begin(), op.operands.end(), [&](Value v) { return along(v, axis) == 0; })) return 0;
  const auto factor = fn_.constantInt(op.operands.back());
  switch (op.code) {
    case Opcode::Add: return *a + *b;
    case Opcode::Sub: return *a - *b;
    case Opcode::AddPtr: return *a + *b * op.attrs[0];
    case Opcode::Mul: return small(factor) ? std::optional(*a * *factor) : std::nullopt;
    case Opcode::SExt:
    case Opcode::ZExt: return a;
    case Opcode::DivS:
    case Opcode::DivU:
    case Opcode::ShrS:
    case Opcode::ShrU: return factor && a == 1 ? a : std::nullopt;
    case Opcode::RemS:
    case Opcode::RemU: return b == 0 ? a : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<int64_t> Strides::throughReshape(const Op& op, int axis) {
  const Shape& from = fn_.shape(op.operands[0]);
  const Shape& to = fn_.shape(op.result());
  if (!sameButForUnitAxes(from, to)) return std::nullopt;
  auto earlier = std::count_if(to.begin(), to.begin() + axis, [](int extent) { return extent > 1; });
  const auto source = std::find_if(from.begin(), from.end(), [&](int extent) { return extent > 1 && earlier-- == 0; });
  return along(op.operands[0], static_cast<int>(source - from.begin()));
}

}  // namespace tilework::cpu
