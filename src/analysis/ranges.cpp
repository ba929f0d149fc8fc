#include "analysis/ranges.h"

#include <algorithm>
#include <bit>
#include <initializer_list>

namespace tilework::analysis {

using namespace ir;
using std::max;
using std::min;

namespace {

using Wide = __int128_t;

Range spanning(Scalar type, std::initializer_list<Wide> corners) {
  const Range limits = Range::full(type);
  const auto [low, high] = std::minmax(corners);
  if (low < limits.low || high > limits.high) return limits;
  return {static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

int64_t allOnesUpTo(int64_t value) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value) + 1) - 1); }

}  // namespace

Range Range::full(Scalar type) {
  if (type == Scalar::I1) return {0, 1};
  const auto high = static_cast<int64_t>(truncateTo(type, ~uint64_t{0}) >> 1);
  return {-high - 1, high};
}

Range rangeAfter(Opcode code, Scalar type, Range a, Range b) {
  const bool natural = a.nonNegative() && b.nonNegative();
  const bool validShift = b.nonNegative() && b.high < bitsOf(type) - 1;
  if (type == Scalar::I1) return Range::full(type);
  switch (code) {
    case Opcode::Add: return spanning(type, {Wide{a.low} + b.low, Wide{a.high} + b.high});
    case Opcode::Sub: return spanning(type, {Wide{a.low} - b.high, Wide{a.high} - b.low});
    case Opcode::Shl:
      if (!validShift) break;
      return rangeAfter(Opcode::Mul, type, a, {int64_t{1} << b.low, int64_t{1} << b.high});
    case Opcode::Mul:
      return spanning(type, {Wide{a.low} * b.low, Wide{a.low} * b.high, Wide{a.high} * b.low, Wide{a.high} * b.high});
    case Opcode::DivS:
    case Opcode::DivU:
      if (natural && b.low > 0) return {a.low / b.high, a.high / b.low};
      break;
    case Opcode::RemS:
    case Opcode::RemU:
      if (natural && b.low > 0) return {0, min(a.high, b.high - 1)};
      break;
    case Opcode::ShrS:
    case Opcode::ShrU:
      if (natural && validShift) return {a.low >> b.high, a.high >> b.low};
      break;
    case Opcode::And:
      if (natural) return {0, min(a.high, b.high)};
      if (a.nonNegative() || b.nonNegative()) return {0, a.nonNegative() ? a.high : b.high};
      break;
    case Opcode::Or:
    case Opcode::Xor:
      if (natural) return {0, allOnesUpTo(max(a.high, b.high))};
      break;
    case Opcode::MinS: return {min(a.low, b.low), min(a.high, b.high)};
    case Opcode::MaxS: return {max(a.low, b.low), max(a.high, b.high)};
    case Opcode::Select:
    case Opcode::Join: return {min(a.low, b.low), max(a.high, b.high)};
    case Opcode::ZExt:
      if (natural) return a;
      break;
    case Opcode::SExt: return a.low == 0 && a.high == 1 ? Range{-1, 1} : a;  // A true i1 extends to -1.
    case Opcode::Trunc:
    case Opcode::Hint:
    case Opcode::Convert:
    case Opcode::Splat:
    case Opcode::Broadcast:
    case Opcode::Reshape:
    case Opcode::Transpose: return spanning(type, {a.low, a.high});
    default: break;
  }
  return Range::full(type);
}

Range rangeOfIndex(Range start, Range stop, Range step) {
  if (start.low == start.high && step.low == step.high && step.low > 0 && stop.high > start.low) {
    return {start.low, static_cast<int64_t>(start.low + (Wide{stop.high} - 1 - start.low) / step.low * step.low)};
  }
  if (step.nonNegative()) return {start.low, stop.high > start.low ? stop.high - 1 : start.low};
  return {min(start.low, stop.low), max(start.high, stop.high)};
}

Range Ranges::operator[](Value value) {
  if (const auto found = known_.get(value)) return *found;
  const Range range = derive(value);
  known_[value] = range;
  return range;
}

void Ranges::declareIndex(Value index, Value start, Value stop, Value step) {
  declare(index, rangeOfIndex((*this)[start], (*this)[stop], (*this)[step]));
}

Range Ranges::derive(Value value) {
  const Scalar type = fn_.element(value);
  Range range = Range::full(type);
  if (const auto parameter = fn_.parameterIndex(value); parameter && fn_.parameters[*parameter].nonNegative) {
    range.low = 0;
  }
  const Op* op = fn_.definer(value);
  if (op == nullptr || !isInt(type) || type == Scalar::I1) return range;
  switch (op->code) {
    case Opcode::Const: return {*fn_.constantInt(value), *fn_.constantInt(value)};
    case Opcode::Iota: return {0, fn_.type(value).size() - 1};
    case Opcode::ProgramId: return {0, range.high - 1};
    case Opcode::NumPrograms: return {1, range.high};
    default: break;
  }
  if (!has(op->code, kPure) || op->operands.empty() || !isInt(fn_.element(op->operands.back()))) return range;
  const size_t count = op->operands.size();
  return rangeAfter(op->code, type, (*this)[op->operands[count > 1 ? count - 2 : 0]], (*this)[op->operands.back()]);
}

std::optional<bool> Ranges::decide(Predicate predicate, Value a, Value b) {
  if (!isInt(fn_.element(a)) || fn_.element(a) == Scalar::I1) return std::nullopt;
  const Range left = (*this)[a];
  const Range right = (*this)[b];
  if (predicate == Predicate::GeU && right.low == 0 && right.high == 0) return true;
  if (predicate >= Predicate::LtU && !(left.nonNegative() && right.nonNegative())) return std::nullopt;
  const auto less = [](Range x, Range y) -> std::optional<bool> {
    if (x.high < y.low) return true;
    if (x.low >= y.high) return false;
    return std::nullopt;
  };
  const auto negated = [](std::optional<bool> answer) { return answer ? std::optional(!*answer) : answer; };
  switch (predicate) {
    case Predicate::Eq:
    case Predicate::Ne:
      if (left.high < right.low || right.high < left.low) return predicate == Predicate::Ne;
      return std::nullopt;
    case Predicate::Lt:
    case Predicate::LtU: return less(left, right);
    case Predicate::Gt:
    case Predicate::GtU: return less(right, left);
    case Predicate::Le:
    case Predicate::LeU: return negated(less(right, left));
    default: return negated(less(left, right));
  }
}

}  // namespace tilework::analysis
