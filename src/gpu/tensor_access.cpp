#include "gpu/tensor_access.h"

#include <algorithm>
#include <array>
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

// One thread runs this for every copy, so what does not change between trips is summed apart, for hoisting.
Values TensorAccess::emitCoordinates(Builder& b, const Rename& rename) const {
  const auto movingPart = [&](const Polynomial& polynomial) {
    return polynomial.termsWith([&](Value variable) { return std::ranges::count(moving, variable) > 0; });
  };
  const auto emit = [&](const Polynomial& polynomial, Scalar type = Scalar::I64) {
    const Polynomial part = movingPart(polynomial);
    return b.add((polynomial - part).emit(b, type, rename), part.emit(b, type, rename));
  };
  Values coordinates;
  Polynomial rest = origin;
  std::array<Value, 2> slid{b.i64(0), b.i64(0)};  // By steady and by moving bounds.
  for (const Dimension& dimension : dimensions) {
    Value start = b.i32(0);
    const Scalar type = dimension.fits32Bits ? Scalar::I32 : Scalar::I64;
    if (dimension.lower) {
      rest = rest + *dimension.lower * dimension.stride;
      // The launcher cannot encode an empty extent, so the copy is sent off the map instead.
      const Value isEmpty = b.compare(Predicate::Le, emit(dimension.uppers[0] - *dimension.lower), b.i64(0));
      const Value wanted = clamped(b, emit(*dimension.lower * -1, type), -kFarAway, 2 * kFarAway - dimension.extent);
      start = b.select(isEmpty, b.i32(kFarAway), b.resize(wanted, Scalar::I32));
    } else if (!dimension.uppers.empty()) {
      Value valid = b.constant(type, dimension.extent);
      for (const Polynomial& upper : dimension.uppers) valid = b.apply(Opcode::MinS, {emit(upper, type), valid});
      start = b.sub(b.i32(dimension.extent), b.resize(b.withConstant(Opcode::MaxS, valid, 0), Scalar::I32));
      const bool moves =
          std::ranges::any_of(dimension.uppers, [&](const auto& upper) { return !movingPart(upper).isZero(); });
      Value& sum = slid[moves ? 1 : 0];
      sum = b.add(sum, b.mul(b.cast(Opcode::ZExt, start, Scalar::I64), emit(dimension.stride)));
    }
    coordinates.push_back(start);
  }
  if (!hasOffsetDimensions) return coordinates;

  const Value steady = b.sub(emit(rest - movingPart(rest)), slid[0]);
  const Value offset = b.sub(b.add(steady, emit(movingPart(rest))), slid[1]);
  Values renamed;
  std::ranges::transform(conditions, std::back_inserter(renamed), rename);
  std::ranges::copy(emitOffsetCoordinates(b, offset, renamed), std::back_inserter(coordinates));
  return coordinates;
}

void addOffsetDimensions(TensorMapRecipe& recipe) {
  recipe.dimensions.push_back({constantFormula(int64_t{1} << kLowBits), constantFormula(kUnitBytes)});
  recipe.dimensions.push_back({constantFormula(2 * kHighBias), constantFormula(int64_t{kUnitBytes} << kLowBits)});
}

Values emitOffsetCoordinates(Builder& b, Value offset, const Values& conditions) {
  const Value units = b.withConstant(Opcode::ShrS, offset, log2Of(kUnitBytes));
  Value low = b.withConstant(Opcode::And, b.resize(units, Scalar::I32), (int64_t{1} << kLowBits) - 1);
  for (const Value condition : conditions) low = b.select(condition, low, b.i32(int64_t{1} << kLowBits));
  const Value high = b.resize(b.withConstant(Opcode::ShrS, offset, log2Of(kUnitBytes) + kLowBits), Scalar::I32);
  return {low, b.withConstant(Opcode::Add, high, kHighBias)};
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

std::optional<LaunchFormula> formulaOf(const Function& fn, const Polynomial& polynomial) {
  LaunchFormula formula;
  for (const auto& [variables, coefficient] : polynomial.terms()) {
    formula.terms.push_back({coefficient, {}});
    for (const Value variable : variables) {
      const auto parameter = fn.parameterIndex(variable);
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

bool TensorAccesses::fits32Bits(const Polynomial& polynomial) {
  analysis::Range sum;
  for (const auto& [variables, coefficient] : polynomial.terms()) {
    analysis::Range term{coefficient, coefficient};
    for (const Value variable : variables) term = rangeAfter(Opcode::Mul, Scalar::I64, term, ranges_[variable]);
    sum = rangeAfter(Opcode::Add, Scalar::I64, sum, term);
  }
  return sum.low >= INT32_MIN && sum.high <= INT32_MAX;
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
    const auto extent = formulaOf(fn_, uppers[0] - lowers[0]);
    const bool followsOrigin = startsAligned(lowers[0]) || isMultipleOf16(access.origin + lowers[0] * elementBytes);
    if (extent && followsOrigin) {
      access.map.recipe.dimensions[dimension].extent = *extent;
      taken.uppers = uppers;
      taken.lower = lowers[0];
      taken.fits32Bits = fits32Bits(lowers[0] * -1);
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
  taken.fits32Bits = std::ranges::all_of(taken.uppers, [&](const Polynomial& limit) { return fits32Bits(limit); });
}

std::optional<MaskedView> TensorAccesses::maskedViewOf(const Op& op, std::string& whyNot) {
  auto view = views_.viewOf(op.operands[0]);
  auto box = views_.boxOf(op.operands[1]);
  if (!view || !box) {
    whyNot = view ? "its mask is not a set of bounds" : "its addresses are not a base plus strides";
    return std::nullopt;
  }
  std::erase_if(view->offset.unwrapped, [&](const Bound& bound) {
    const bool isUnused =
        op.code == Opcode::Load && analysis::isDiscardedOutside(fn_, nesting_, views_, op.result(), bound);
    if (isUnused) box->bounds.push_back(bound);
    return isUnused;
  });
  return MaskedView{std::move(*view), std::move(*box)};
}

std::optional<TensorAccess> TensorAccesses::raise(OpId id, int innerAxis, std::string& whyNot) {
  const Op& op = fn_[id];
  const auto refuse = [&](const char* reason) {
    whyNot = reason;
    return std::nullopt;
  };
  const Value pointer = op.operands[0];
  const Shape& shape = fn_.shape(pointer);
  const int elementBytes = bytesOf(fn_.element(op.operands[2]));
  const auto masked = maskedViewOf(op, whyNot);
  if (!masked) return std::nullopt;
  const auto& [view, box] = *masked;
  const auto base = fn_.parameterIndex(view.base);
  if (!base) return refuse("its base is not an argument");
  if (view.offset.strides[innerAxis] != elementBytes)
    return refuse("its elements are not contiguous along the axis needed");
  if (shape[innerAxis] * elementBytes < kUnitBytes) return refuse("its rows are shorter than 16 bytes");
  const bool originIsAligned =
      isMultipleOf16(view.offset.origin) || alignments_[pointer].divisorAt(innerAxis, shape[innerAxis]) >= kUnitBytes;
  if (fn_.parameters[*base].divisor < kUnitBytes || !originIsAligned) return refuse("it is not aligned to 16 bytes");
  if (!box.conditions.empty() && op.code == Opcode::Load && fn_.constantBits(op.operands[2]) != 0U) {
    return refuse("it fills with something other than zero");
  }

  TensorAccess access{{{*base, elementBytes}, {innerAxis}, {shape, innerAxis, elementBytes}}};
  access.origin = view.offset.origin;
  access.conditions = box.conditions;
  access.guards = view.offset.unwrapped;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (axis != innerAxis && shape[axis] > 1) access.map.axes.push_back(axis);
  }
  if (access.map.axes.size() + 2 > kMaxTensorMapRank) return refuse("it has too many axes");
  Polynomial rest = access.origin;
  bool slides = false;
  for (const int axis : access.map.axes) {
    const Polynomial& stride = view.offset.strides[axis];
    const auto formula = formulaOf(fn_, stride);
    if (!formula || !isNonNegative(stride)) return refuse("a stride is negative, or not a function of the arguments");
    if (axis != innerAxis && !isMultipleOf16(stride)) return refuse("its rows are not aligned to 16 bytes");
    access.map.recipe.dimensions.push_back({constantFormula(shape[axis]), *formula});
    access.dimensions.push_back({shape[axis], stride});
    takeBounds(access, access.dimensions.size() - 1, op, box.bounds);
    const TensorAccess::Dimension& dimension = access.dimensions.back();
    if (dimension.lower) rest = rest + *dimension.lower * stride;
    slides |= !dimension.lower && !dimension.uppers.empty();
  }
  access.hasOffsetDimensions = slides || !rest.isZero() || !access.conditions.empty();
  if (access.hasOffsetDimensions) addOffsetDimensions(access.map.recipe);
  OpId loop = nesting_.parentOf(id);
  while (loop && !analysis::isLoop(fn_[loop])) loop = nesting_.parentOf(loop);
  access.moving = access.variables();
  std::erase_if(access.moving, [&](Value variable) { return !loop || !nesting_.isDefinedIn(loop, variable); });
  return access;
}

}  // namespace tilework::gpu
