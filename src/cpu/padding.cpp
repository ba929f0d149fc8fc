#include "cpu/padding.h"

namespace tilework::cpu {

using namespace ir;
using analysis::Polynomial;

namespace {

std::optional<Polynomial> upperBoundOf(analysis::Views& views, Value mask, int axis) {
  const analysis::Box box = views.boxOf(mask).value_or(analysis::Box{});
  for (const analysis::Bound& bound : box.bounds) {
    if (bound.isUpper && bound.axis == axis) return bound.limit;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Polynomial> startOfZeros(const Function& fn, analysis::Views& views, Value tile, int axis) {
  const Op* op = fn.definer(tile);
  if (op == nullptr) return std::nullopt;
  if (op->code == Opcode::Transpose) return startOfZeros(fn, views, op->operands[0], op->attr(axis));
  if (op->code == Opcode::FCast) return startOfZeros(fn, views, op->operands[0], axis);
  if (op->code != Opcode::Load || fn.constantBits(op->operands[2]) != 0U) return std::nullopt;
  return upperBoundOf(views, op->operands[1], axis);
}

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

std::optional<Polynomial> Padding::derive(const Op& op) {
  const Values& in = op.operands;
  if (op.code == Opcode::Splat) return 0;
  if (op.code == Opcode::Broadcast) return fn_.shape(in[0])[axis_] == 1 ? Polynomial(0) : startOf(in);
  if (op.code == Opcode::Load)
    return startOf({in[2]}) == Polynomial(0) ? upperBoundOf(views_, in[1], axis_) : std::nullopt;
  if (op.code == Opcode::Select) {
    // Only a bound that a load has too is known not to wrap.
    auto start = startOf({in[1], in[2]});
    if (start && !start->isZero() && start == upperBoundOf(views_, in[0], axis_)) return start;
  }
  return has(op.code, kElementwise) ? startOf(in) : std::nullopt;
}

}  // namespace tilework::cpu
