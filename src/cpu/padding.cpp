#include "cpu/padding.h"

namespace tilework::cpu {

using namespace ir;
using analysis::Polynomial;

std::optional<Polynomial> Padding::startOf(const Values& tiles) {
  Polynomial start;
  for (const Value tile : tiles) {
    if (!known_.contains(tile)) {
      const Op* op = fn_.definer(tile);
      known_.emplace(tile, op != nullptr ? derive(*op) : std::nullopt);
    }
    const std::optional<Polynomial>& own = known_[tile];
    if (!own || (!own->isZero() && !start.isZero() && *own != start)) return std::nullopt;
    if (!own->isZero()) start = *own;
  }
  return start;
}

std::optional<Polynomial> Padding::upperBoundOf(Value mask) {
  for (const analysis::Bound& bound : views_.boxOf(mask).value_or(analysis::Box{}).bounds) {
    if (bound.isUpper && bound.axis == axis_) return bound.limit;
  }
  return std::nullopt;
}

std::optional<Polynomial> Padding::derive(const Op& op) {
  const Values& in = op.operands;
  if (op.code == Opcode::Splat) return 0;
  if (op.code == Opcode::Broadcast) return fn_.shape(in[0])[axis_] == 1 ? Polynomial(0) : startOf(in);
  if (op.code == Opcode::Load) return startOf({in[2]}) == Polynomial(0) ? upperBoundOf(in[1]) : std::nullopt;
  if (op.code == Opcode::Select) {
    // Only a bound that a load has too is known not to wrap.
    auto start = startOf({in[1], in[2]});
    if (start && !start->isZero() && start == upperBoundOf(in[0])) return start;
  }
  return has(op.code, kElementwise) ? startOf(in) : std::nullopt;
}

}  // namespace tilework::cpu
