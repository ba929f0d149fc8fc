#include "analysis/views.h"

#include <algorithm>

namespace tilework::analysis {

using namespace ir;

namespace {

/// Beyond this, a scalar is cheaper to treat as one variable.
constexpr size_t kMostTerms = 24;

void appendNew(std::vector<Bound>& bounds, const std::vector<Bound>& more) {
  for (const Bound& bound : more) {
    if (std::find(bounds.begin(), bounds.end(), bound) == bounds.end()) bounds.push_back(bound);
  }
}

Affine scaled(Affine a, const Polynomial& factor) {
  a.origin = a.origin * factor;
  for (Polynomial& stride : a.strides) stride = stride * factor;
  return a;
}

Affine sum(Affine a, const Affine& b) {
  a.origin = a.origin + b.origin;
  for (size_t axis = 0; axis < a.strides.size(); ++axis) a.strides[axis] = a.strides[axis] + b.strides[axis];
  appendNew(a.unwrapped, b.unwrapped);
  return a;
}

/// The only axis along which `a` changes.
std::optional<int> soleAxis(const Affine& a) {
  std::optional<int> found;
  for (size_t axis = 0; axis < a.strides.size(); ++axis) {
    if (a.strides[axis].isZero()) continue;
    if (found) return std::nullopt;
    found = static_cast<int>(axis);
  }
  return found;
}

std::optional<Affine> clamped(Affine index, const Affine& limit, bool isUpper) {
  const auto axis = soleAxis(index);
  if (!axis || index.strides[*axis] != 1 || !limit.isUniform()) return std::nullopt;
  appendNew(index.unwrapped, {{*axis, isUpper, limit.origin - index.origin + (isUpper ? 1 : 0)}});
  return index;
}

}  // namespace

bool Affine::isUniform() const {
  return unwrapped.empty() && std::all_of(strides.begin(), strides.end(), [](const auto& s) { return s.isZero(); });
}

Value emitValidCount(Builder& b, const Box& box, int axis, int extent, const std::function<Value(Value)>& rename) {
  Value count = b.i64(extent);
  for (const Bound& bound : box.bounds) {
    if (bound.axis == axis && bound.isUpper)
      count = b.apply(Opcode::MinS, {bound.limit.emit(b, Scalar::I64, rename), count});
  }
  count = b.resize(b.withConstant(Opcode::MaxS, count, 0), Scalar::I32);
  for (const Value condition : box.conditions) count = b.select(rename(condition), count, b.i32(0));
  return count;
}

std::optional<std::vector<int>> Views::axesThrough(const Op& op) const {
  if (op.operands.size() != 1 || op.results.size() != 1) return std::nullopt;
  const Shape& from = fn_.shape(op.operands[0]);
  const Shape& to = fn_.shape(op.result());
  std::vector<int> axes(from.size(), -1);
  size_t next = 0;
  switch (op.code) {
    case Opcode::Splat: return axes;
    case Opcode::Hint:
    case Opcode::Convert:
    case Opcode::Broadcast:
    case Opcode::Transpose:
      for (size_t axis = 0; axis < to.size(); ++axis) {
        axes[op.code == Opcode::Transpose ? op.attrs[axis] : axis] = static_cast<int>(axis);
      }
      return axes;
    case Opcode::Reshape:
      for (size_t axis = 0; axis < from.size(); ++axis) {
        if (from[axis] == 1) continue;
        while (next < to.size() && to[next] == 1) ++next;
        if (next == to.size() || to[next] != from[axis]) return std::nullopt;
        axes[axis] = static_cast<int>(next++);
      }
      return axes;
    default: return std::nullopt;
  }
}

Affine Views::moved(Affine affine, const std::vector<int>& axes, Value result) const {
  std::vector<Polynomial> strides(fn_.shape(result).size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] >= 0) strides[axes[axis]] = std::move(affine.strides[axis]);
  }
  affine.strides = std::move(strides);
  for (Bound& bound : affine.unwrapped) bound.axis = axes[bound.axis];
  return affine;
}

std::optional<Affine> Views::affineOf(Value integer) {
  if (const auto found = affines_.find(integer); found != affines_.end()) return found->second;
  const Scalar element = fn_.element(integer);
  std::optional<Affine> affine;
  if (element == Scalar::I32 || element == Scalar::I64) {
    if (const Op* op = fn_.definer(integer)) affine = deriveAffine(*op);
    if (!fn_.type(integer).isTile() && (!affine || affine->origin.terms().size() > kMostTerms)) {
      affine = Affine{Polynomial::variable(integer)};
    }
  }
  return affines_[integer] = affine;
}

std::optional<Affine> Views::deriveAffine(const Op& op) {
  if (op.results.size() != 1) return std::nullopt;
  const Type& type = fn_.type(op.result());
  if (op.code == Opcode::Const) return Affine{*fn_.constantInt(op.result())};
  if (op.code == Opcode::Iota) return Affine{0, {type.size() > 1 ? 1 : 0}};
  if (op.operands.empty() || !has(op.code, kPure) || !op.regions.empty()) return std::nullopt;
  if (op.code == Opcode::Select) {
    auto chosen = type.isTile() ? affineOf(op.operands[1]) : std::nullopt;
    const auto box = chosen ? boxOf(op.operands[0]) : std::nullopt;
    if (!box || !box->conditions.empty()) return std::nullopt;
    appendNew(chosen->unwrapped, box->bounds);
    return chosen;
  }

  auto a = affineOf(op.operands.front());
  const auto b = affineOf(op.operands.back());
  if (!a || !b) return std::nullopt;
  if (const auto axes = axesThrough(op)) return moved(*a, *axes, op.result());
  switch (op.code) {
    case Opcode::Add: return sum(*a, *b);
    case Opcode::Sub: return sum(*a, scaled(*b, -1));
    case Opcode::Mul:
      if (b->isUniform()) return scaled(*a, b->origin);
      if (a->isUniform()) return scaled(*b, a->origin);
      return std::nullopt;
    case Opcode::SExt: {
      // A cast ends an exact chain, so scalar arithmetic below it may wrap.
      const Op* source = fn_.definer(op.operands[0]);
      while (source != nullptr && source->code == Opcode::Hint) source = fn_.definer(source->operands[0]);
      if (type.isTile() || source == nullptr) return a;
      return std::nullopt;
    }
    case Opcode::MinS:
    case Opcode::MaxS:
      return b->isUniform() ? clamped(*a, *b, op.code == Opcode::MinS) : clamped(*b, *a, op.code == Opcode::MinS);
    case Opcode::RemU: {
      const auto axis = soleAxis(*a);
      if (!axis || a->strides[*axis] != 1 || !b->isUniform()) return std::nullopt;
      Affine wrapped = *a;
      appendNew(wrapped.unwrapped, {{*axis, true, b->origin - a->origin}});
      if (op.attrs.empty()) appendNew(wrapped.unwrapped, {{*axis, false, a->origin * -1}});
      return wrapped;
    }
    default: return std::nullopt;
  }
}

std::optional<View> Views::viewOf(Value pointer) {
  const Op* op = fn_.definer(pointer);
  if (op != nullptr && op->code == Opcode::AddPtr) {
    const auto view = viewOf(op->operands[0]);
    const auto offset = affineOf(op->operands[1]);
    if (view && offset) return View{view->base, sum(view->offset, scaled(*offset, op->attrs[0]))};
  } else if (op != nullptr) {
    const auto axes = axesThrough(*op);
    const auto view = axes ? viewOf(op->operands[0]) : std::nullopt;
    if (view) return View{view->base, moved(view->offset, *axes, pointer)};
  }
  if (fn_.type(pointer).isTile()) return std::nullopt;
  return View{pointer, {}};
}

std::optional<Box> Views::boxOf(Value mask) {
  if (fn_.constantBits(mask) == 1U) return Box{};
  if (!fn_.type(mask).isTile()) return Box{{}, {mask}};
  const Op* op = fn_.definer(mask);
  if (op == nullptr) return std::nullopt;
  if (op->code == Opcode::Cmp) return boxOfComparison(*op);
  if (op->code == Opcode::And) {
    auto box = boxOf(op->operands[0]);
    const auto other = boxOf(op->operands[1]);
    if (!box || !other) return std::nullopt;
    appendNew(box->bounds, other->bounds);
    box->conditions.insert(box->conditions.end(), other->conditions.begin(), other->conditions.end());
    return box;
  }
  const auto axes = axesThrough(*op);
  auto box = axes ? boxOf(op->operands[0]) : std::nullopt;
  if (!box) return std::nullopt;
  for (Bound& bound : box->bounds) bound.axis = (*axes)[bound.axis];
  return box;
}

std::optional<Box> Views::boxOfComparison(const Op& op) {
  const auto a = affineOf(op.operands[0]);
  const auto b = affineOf(op.operands[1]);
  if (!a || !b) return std::nullopt;
  // Each predicate becomes "excess < 0".
  Affine excess = sum(*a, scaled(*b, -1));
  const auto predicate = op.attr<Predicate>(0);
  if (predicate < Predicate::Lt || predicate > Predicate::Ge) return std::nullopt;
  if (predicate == Predicate::Gt || predicate == Predicate::Ge) excess = scaled(excess, -1);
  if (predicate == Predicate::Le || predicate == Predicate::Ge) excess.origin = excess.origin - 1;

  const auto axis = soleAxis(excess);
  if (!axis || !excess.unwrapped.empty()) return std::nullopt;
  if (excess.strides[*axis] == 1) return Box{{{*axis, true, excess.origin * -1}}};
  if (excess.strides[*axis] == -1) return Box{{{*axis, false, excess.origin + 1}}};
  return std::nullopt;
}

}  // namespace tilework::analysis
