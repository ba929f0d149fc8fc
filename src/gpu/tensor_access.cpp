#include "gpu/tensor_access.h"

#include <algorithm>
#include <set>

#include "analysis/discards.h"
#include "support/tensor_map.h"

namespace tilework::gpu {

using namespace ir;
using analysis::Bound;
using analysis::Polynomial;

namespace {

constexpr int kUnitBytes = 16;
constexpr int kLowBits = 30;  ///< Of an offset in units, taken by the first offset dimension.
/// Keeps the second offset coordinate positive. Times that dimension's stride it is 2^64, so the address is unchanged.
constexpr int64_t kHighBias = int64_t{1} << 30;
constexpr int64_t kFarAway = int64_t{1} << 30;

LaunchFormula constantFormula(int64_t value) { return {{{value, {}}}}; }

Value clamped(Builder& b, Value value, int64_t low, int64_t high) {
  return b.withConstant(Opcode::MinS, b.withConstant(Opcode::MaxS, value, low), high);
}

}  // namespace

Values TensorAccess::variables() const {
  std::set<Value> found(conditions.begin(), conditions.end());
  const auto collect = [&](const Polynomial& polynomial) {
    for (const auto& term : polynomial.terms()) found.insert(term.first.begin(), term.first.end());
  };
  collect(origin);
  for (const Dimension& dimension : dimensions) {
    std::ranges::for_each(dimension.uppers, collect);
    collect(dimension.lower.value_or(0));
  }
  return {found.begin(), found.end()};
}

Value TensorAccess::emitGuard(Builder& b, const Rename& rename) const {
  Value holds = b.boolean(true);
  for (const Bound& guard : guards) {
    const Value limit = guard.limit.emit(b, Scalar::I64, rename);
    const Value covers = guard.isUpper ? b.compare(Predicate::Ge, limit, b.i64(map.tile.shape[guard.axis]))
                                       : b.compare(Predicate::Le, limit, b.i64(0));
    holds = b.apply(Opcode::And, {holds, covers});
  }
  return holds;
}

Values TensorAccess::emitCoordinates(Builder& b, const Rename& rename) const {
  const auto emit = [&](const Polynomial& polynomial) { return polynomial.emit(b, Scalar::I64, rename); };
  Values coordinates;
  Polynomial rest = origin;
  Value slid = b.i64(0);
  for (const Dimension& dimension : dimensions) {
    Value start = b.i64(0);
    if (dimension.lower) {
      rest = rest + *dimension.lower * dimension.stride;
      // The launcher cannot encode an empty extent, so the copy is sent off the map instead.
      const Value isEmpty = b.compare(Predicate::Le, emit(dimension.uppers[0] - *dimension.lower), b.i64(0));
      const Value wanted = clamped(b, emit(*dimension.lower * -1), -kFarAway, 2 * kFarAway - dimension.extent);
      start = b.select(isEmpty, b.i64(kFarAway), wanted);
    } else if (!dimension.uppers.empty()) {
      Value valid = emit(dimension.uppers[0]);
      for (const Polynomial& upper : dimension.uppers) valid = b.apply(Opcode::MinS, {valid, emit(upper)});
      start = b.sub(b.i64(dimension.extent), clamped(b, valid, 0, dimension.extent));
      slid = b.add(slid, b.mul(start, emit(dimension.stride)));
    }
    coordinates.push_back(b.resize(start, Scalar::I32));
  }
  if (!hasOffsetDimensions) return coordinates;

  const Value units = b.withConstant(Opcode::ShrS, b.sub(emit(rest), slid), log2Of(kUnitBytes));
  Value low = b.withConstant(Opcode::And, b.resize(units, Scalar::I32), (int64_t{1} << kLowBits) - 1);
  for (const Value condition : conditions) low = b.select(rename(condition), low, b.i32(int64_t{1} << kLowBits));
  const Value high = b.resize(b.withConstant(Opcode::ShrS, units, kLowBits), Scalar::I32);
  coordinates.insert(coordinates.end(), {low, b.withConstant(Opcode::Add, high, kHighBias)});
  return coordinates;
}

TensorAccesses::TensorAccesses(const Function& fn, const analysis::Nesting& nesting,
                               const analysis::Alignments& alignments)
    : fn_(fn), nesting_(nesting), alignments_(alignments), views_(fn), ranges_(fn) {
  walk(fn, Function::bodyId(), [&](OpId id) {
    const Op& op = fn[id];
    if (op.code == Opcode::For)
      ranges_.declareIndex(fn[op.regions[0]].args[0], op.operands[0], op.operands[1], op.operands[2]);
  });
}

std::optional<LaunchFormula> TensorAccesses::formulaOf(const Polynomial& polynomial) const {
  LaunchFormula formula;
  for (const auto& [variables, coefficient] : polynomial.terms()) {
    formula.terms.push_back({coefficient, {}});
    for (const Value variable : variables) {
      const auto parameter = fn_.parameterIndex(variable);
      if (!parameter) return std::nullopt;
      formula.terms.back().parameters.push_back(*parameter);
    }
  }
  return formula;
}

bool TensorAccesses::isMultipleOf16(const Polynomial& polynomial) const {
  return std::all_of(polynomial.terms().begin(), polynomial.terms().end(), [&](const auto& term) {
    int zeros = std::countr_zero(static_cast<uint64_t>(term.second));
    for (const Value variable : term.first) zeros += log2Of(alignments_[variable].divisor);
    return zeros >= log2Of(kUnitBytes);
  });
}

bool TensorAccesses::isNonNegative(const Polynomial& polynomial) {
  return std::all_of(polynomial.terms().begin(), polynomial.terms().end(), [&](const auto& term) {
    return term.second > 0 && std::all_of(term.first.begin(), term.first.end(),
                                          [&](Value variable) { return ranges_[variable].nonNegative(); });
  });
}

/// Expresses one axis's bounds in the map if it can, and as guards if not.
void TensorAccesses::takeBounds(TensorAccess& access, size_t dimension, const Op& op,
                                const std::vector<Bound>& bounds) {
  const int axis = access.map.axes[dimension];
  const int elementBytes = access.map.recipe.elementBytes;
  std::vector<Polynomial> uppers;
  std::vector<Polynomial> lowers;
  for (const Bound& bound : bounds) {
    if (bound.axis != axis || (!bound.isUpper && isNonNegative(bound.limit * -1))) continue;
    (bound.isUpper ? uppers : lowers).push_back(bound.limit);
  }
  // Along the contiguous axis a copy must start at a multiple of 16 bytes.
  const auto startsAligned = [&](const Polynomial& limit) {
    return dimension > 0 || isMultipleOf16(limit * elementBytes);
  };
  const bool fillsWithZero = op.code == Opcode::Store || fn_.constantBits(op.operands[2]) == 0U;
  TensorAccess::Dimension& taken = access.dimensions[dimension];

  // A store may not start at a negative coordinate.
  if (fillsWithZero && op.code == Opcode::Load && lowers.size() == 1 && uppers.size() == 1) {
    const auto extent = formulaOf(uppers[0] - lowers[0]);
    const bool followsOrigin = startsAligned(lowers[0]) || isMultipleOf16(access.origin + lowers[0] * elementBytes);
    if (extent && followsOrigin) {
      access.map.recipe.dimensions[dimension].extent = *extent;
      taken.uppers = uppers;
      taken.lower = lowers[0];
      return;
    }
  }
  for (const Polynomial& limit : lowers) access.guards.push_back({axis, false, limit});
  // Hints make masks constant over runs without showing in the polynomial.
  const auto box = views_.boxOf(op.operands[1]);
  const bool maskIsAligned = alignments_[op.operands[1]].axes[axis].constant * elementBytes >= kUnitBytes &&
                             uppers.size() == 1 && box &&
                             std::ranges::count(box->bounds, Bound{axis, true, uppers[0]}) > 0;
  for (const Polynomial& limit : uppers) {
    if (fillsWithZero && (startsAligned(limit) || maskIsAligned)) {
      taken.uppers.push_back(limit);
    } else {
      access.guards.push_back({axis, true, limit});
    }
  }
}

std::optional<TensorAccess> TensorAccesses::raise(const Op& op, int innerAxis, std::string& whyNot) {
  const auto refuse = [&](const char* reason) {
    whyNot = reason;
    return std::nullopt;
  };
  const Value pointer = op.operands[0];
  const Shape& shape = fn_.shape(pointer);
  const int elementBytes = bytesOf(fn_.element(op.operands[2]));
  const auto view = views_.viewOf(pointer);
  if (!view) return refuse("its addresses are not a base plus strides");
  auto box = views_.boxOf(op.operands[1]);
  if (!box) return refuse("its mask is not a set of bounds");
  const auto base = fn_.parameterIndex(view->base);
  if (!base) return refuse("its base is not an argument");
  if (view->offset.strides[innerAxis] != elementBytes)
    return refuse("its elements are not contiguous along the axis needed");
  if (shape[innerAxis] * elementBytes < kUnitBytes) return refuse("its rows are shorter than 16 bytes");
  const bool originIsAligned =
      isMultipleOf16(view->offset.origin) || alignments_[pointer].divisorAt(innerAxis, shape[innerAxis]) >= kUnitBytes;
  if (fn_.parameters[*base].divisor < kUnitBytes || !originIsAligned) return refuse("it is not aligned to 16 bytes");
  if (!box->conditions.empty() && op.code == Opcode::Load && fn_.constantBits(op.operands[2]) != 0U) {
    return refuse("it fills with something other than zero");
  }

  TensorAccess access{{{*base, 0, elementBytes}, {innerAxis}, {shape, innerAxis, elementBytes}}};
  access.origin = view->offset.origin;
  access.conditions = box->conditions;
  for (const Bound& bound : view->offset.unwrapped) {
    // Wrapped elements that reach nothing may as well be zeros.
    const bool isUnused =
        op.code == Opcode::Load && analysis::isDiscardedOutside(fn_, nesting_, views_, op.result(), bound);
    (isUnused ? box->bounds : access.guards).push_back(bound);
  }
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (axis != innerAxis && shape[axis] > 1) access.map.axes.push_back(axis);
  }
  if (access.map.axes.size() + 2 > kMaxTensorMapRank) return refuse("it has too many axes");
  Polynomial rest = access.origin;
  bool slides = false;
  for (const int axis : access.map.axes) {
    const Polynomial& stride = view->offset.strides[axis];
    const auto formula = formulaOf(stride);
    if (!formula || !isNonNegative(stride)) return refuse("a stride is negative, or not a function of the arguments");
    if (axis != innerAxis && !isMultipleOf16(stride)) return refuse("its rows are not aligned to 16 bytes");
    access.map.recipe.dimensions.push_back({constantFormula(shape[axis]), *formula});
    access.dimensions.push_back({shape[axis], stride});
    takeBounds(access, access.dimensions.size() - 1, op, box->bounds);
    const TensorAccess::Dimension& dimension = access.dimensions.back();
    if (dimension.lower) rest = rest + *dimension.lower * stride;
    slides |= !dimension.lower && !dimension.uppers.empty();
  }
  access.hasOffsetDimensions = slides || !rest.isZero() || !access.conditions.empty();
  if (access.hasOffsetDimensions) {
    access.map.recipe.dimensions.push_back({constantFormula(int64_t{1} << kLowBits), constantFormula(kUnitBytes)});
    access.map.recipe.dimensions.push_back(
        {constantFormula(2 * kHighBias), constantFormula(int64_t{kUnitBytes} << kLowBits)});
  }
  return access;
}

}  // namespace tilework::gpu
