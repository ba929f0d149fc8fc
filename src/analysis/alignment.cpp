#include "analysis/alignment.h"

#include <algorithm>
#include <bit>

namespace tilework::analysis {

using namespace ir;
using std::max;
using std::min;

namespace {

constexpr int64_t kLargestDivisor = int64_t{1} << 30;
constexpr int kWidestAccessBytes = 16;

int64_t powerOfTwoIn(uint64_t value) {
  return value == 0 ? kLargestDivisor : static_cast<int64_t>(min<uint64_t>(value & -value, kLargestDivisor));
}

int64_t product(int64_t a, int64_t b) { return min(a * b, kLargestDivisor); }

int rankOf(const Alignment& a) { return static_cast<int>(a.axes.size()); }

/// Makes what is known of all elements and what is known along each axis agree.
Alignment tightened(Alignment a) {
  for (int axis = 0; axis < rankOf(a); ++axis) {
    if (a.axes[axis].contiguous == 1) continue;
    // A hint that seemed to speak of every element, before this run was known, meant only the starts of runs.
    a.divisor = min(a.divisor, powerOfTwoIn(a.step));
    for (int other = 0; other < rankOf(a); ++other) {
      if (other != axis) a.axes[other].divisor = min(a.axes[other].divisor, powerOfTwoIn(a.step));
    }
  }
  for (int axis = 0; axis < rankOf(a); ++axis) a.divisor = max(a.divisor, a.divisorAt(axis, 1));
  for (Alignment::Axis& axis : a.axes) axis.divisor = max(axis.divisor, a.divisor);
  return a;
}

/// The result has runs of `contiguous` and is, at their starts, the sum of a and b, or one of the two.
Alignment::Axis combined(const Alignment& a, const Alignment& b, int axis, int64_t contiguous) {
  return {contiguous, min(a.axes[axis].constant, b.axes[axis].constant),
          min(a.divisorAt(axis, contiguous), b.divisorAt(axis, contiguous))};
}

Alignment sum(const Alignment& a, const Alignment& b, bool subtracts) {
  Alignment out{min(a.divisor, b.divisor), max(a.step, b.step), {}};
  for (int axis = 0; axis < rankOf(a); ++axis) {
    const int64_t fromA = a.step == out.step ? min(a.axes[axis].contiguous, b.axes[axis].constant) : 1;
    const int64_t fromB = b.step == out.step && !subtracts ? min(b.axes[axis].contiguous, a.axes[axis].constant) : 1;
    out.axes.push_back(combined(a, b, axis, max(fromA, fromB)));
  }
  return out;
}

/// An offset in elements as one in bytes.
Alignment scaled(Alignment a, int64_t bytes) {
  a.step = bytes;
  a.divisor = product(a.divisor, powerOfTwoIn(bytes));
  for (Alignment::Axis& axis : a.axes) axis.divisor = product(axis.divisor, powerOfTwoIn(bytes));
  return a;
}

/// One of a and b, where the choice is the same along the constant runs of `condition`, if there is one.
Alignment either(const Alignment& a, const Alignment& b, const Alignment* condition = nullptr) {
  Alignment out{min(a.divisor, b.divisor), a.step, {}};
  for (int axis = 0; axis < rankOf(a); ++axis) {
    const int64_t steady = condition != nullptr ? condition->axes[axis].constant : kLargestDivisor;
    const int64_t contiguous = a.step == b.step ? min({a.axes[axis].contiguous, b.axes[axis].contiguous, steady}) : 1;
    out.axes.push_back(combined(a, b, axis, contiguous));
    out.axes.back().constant = min(out.axes.back().constant, steady);
  }
  return out;
}

/// The longest runs of `a` that cross no multiple of `divisor` or of their own length.
int64_t alignedRun(const Alignment& a, int axis, int64_t divisor) {
  return a.step == 1 ? min({a.axes[axis].contiguous, a.axes[axis].divisor, divisor}) : 1;
}

/// The longest runs of `a` within which `b` is constant and none of its multiples is crossed.
int64_t runBetweenMultiples(const Alignment& a, const Alignment& b, int axis) {
  return min(alignedRun(a, axis, b.divisor), b.axes[axis].constant);
}

int64_t innerSize(const Shape& shape, size_t axis) {
  return elementCount(Shape(shape.begin() + static_cast<ptrdiff_t>(axis) + 1, shape.end()));
}

}  // namespace

int64_t Alignment::divisorAt(int axis, int64_t spacing) const {
  const Axis& runs = axes[axis];
  return max(divisor, spacing >= runs.contiguous ? runs.divisor : min(runs.divisor, powerOfTwoIn(spacing * step)));
}

Alignments::Alignments(const Function& fn) : fn_(fn), known_(fn.valueCount()) {
  for (size_t i = 0; i < fn.parameters.size(); ++i) known_[fn.body().args[i].index].divisor = fn.parameters[i].divisor;
  visit(Function::bodyId());
}

int Alignments::contiguousElements(Value pointer, int axis, int elementBytes) const {
  const Alignment& address = (*this)[pointer];
  return address.step == elementBytes ? static_cast<int>(address.axes[axis].contiguous) : 1;
}

int Alignments::vectorWidth(Value pointer, Value mask, int axis, int elementBytes) const {
  int64_t width = min(contiguousElements(pointer, axis, elementBytes), kWidestAccessBytes / elementBytes);
  if (mask) width = min(width, (*this)[mask].axes[axis].constant);
  while (width > 1 && (*this)[pointer].divisorAt(axis, width) < width * elementBytes) width /= 2;
  return static_cast<int>(width);
}

Alignment Alignments::unknown(Value value) const {
  return {1, 1, std::vector<Alignment::Axis>(fn_.shape(value).size())};
}

void Alignments::visit(RegionId region) {
  for (const OpId id : fn_[region].ops) {
    const Op& op = fn_[id];
    if (op.code == Opcode::For || op.code == Opcode::While) {
      visitLoop(op);
      continue;
    }
    for (const RegionId inner : op.regions) visit(inner);
    for (size_t i = 0; i < op.results.size(); ++i) {
      const Value result = op.results[i];
      Alignment found = unknown(result);
      if (op.code == Opcode::If) {
        found = either((*this)[fn_[op.regions[0]].yields[i]], (*this)[fn_[op.regions[1]].yields[i]]);
      } else if (has(op.code, kElementwise) || (op.code == Opcode::Load && !op.attr<bool>(0))) {
        found = ofElementwise(op);
      } else if (op.results.size() == 1) {
        found = ofReshaped(op);
      }
      known_[result.index] = tightened(std::move(found));
    }
  }
}

void Alignments::visitLoop(const Op& op) {
  const bool counted = op.code == Opcode::For;
  const Region& body = fn_[op.regions.back()];
  if (counted) known_[body.args[0].index] = either((*this)[op.operands[0]], (*this)[op.operands[2]]);
  for (size_t i = 0; i < op.results.size(); ++i) {
    known_[op.results[i].index] = (*this)[op.operands[i + (counted ? 3 : 0)]];
  }
  for (bool changed = true; changed;) {
    for (const RegionId region : op.regions) {
      for (size_t i = 0; i < op.results.size(); ++i) {
        known_[fn_[region].args[i + (counted ? 1 : 0)].index] = (*this)[op.results[i]];
      }
      visit(region);
    }
    changed = false;
    for (size_t i = 0; i < op.results.size(); ++i) {
      Alignment& carried = known_[op.results[i].index];
      Alignment next = either(carried, (*this)[body.yields[i]]);
      changed |= next != carried;
      carried = std::move(next);
    }
  }
}

Alignment Alignments::ofElementwise(const Op& op) const {
  const Alignment& a = (*this)[op.operands.front()];
  const Alignment& b = (*this)[op.operands.back()];
  const auto literal = fn_.constantInt(op.operands.back());
  const bool smallShift = literal && *literal >= 0 && *literal < min(30, bitsOf(fn_.element(op.result())));

  Alignment out = unknown(op.result());
  for (int axis = 0; axis < rankOf(out); ++axis) {
    out.axes[axis].constant = kLargestDivisor;
    for (const Value operand : op.operands) {
      out.axes[axis].constant = min(out.axes[axis].constant, (*this)[operand].axes[axis].constant);
    }
  }
  const auto constantOver = [&](auto run) {
    for (int axis = 0; axis < rankOf(out); ++axis) out.axes[axis].constant = max(out.axes[axis].constant, run(axis));
  };
  const auto remainder = [&](int64_t modulusDivisor) {
    out.divisor = min(a.divisor, modulusDivisor);
    for (int axis = 0; axis < rankOf(out); ++axis) {
      out.axes[axis].contiguous = min(alignedRun(a, axis, modulusDivisor), b.axes[axis].constant);
      out.axes[axis].divisor = min(a.divisorAt(axis, out.axes[axis].contiguous), modulusDivisor);
    }
  };

  switch (op.code) {
    case Opcode::Add: return sum(a, b, false);
    case Opcode::Sub: return sum(a, b, true);
    case Opcode::AddPtr: return sum(a, scaled(b, op.attrs[0]), false);
    case Opcode::Select: return either((*this)[op.operands[1]], b, &a);
    case Opcode::SExt:
    case Opcode::ZExt:
    case Opcode::Trunc:
      // Only aligned runs are sure not to wrap in a narrow type.
      if (min(bitsOf(fn_.element(op.result())), bitsOf(fn_.element(op.operands[0]))) >= 32) return a;
      if (fn_.element(op.operands[0]) != Scalar::I1 && fn_.element(op.result()) != Scalar::I1) remainder(128);
      break;
    case Opcode::Hint: {
      out = a;
      if (out.axes.empty()) {
        out.divisor = max(out.divisor, powerOfTwoIn(op.attrs[1]));
        break;
      }
      const int64_t extent = powerOfTwoIn(fn_.shape(op.result())[op.attrs[0]]);
      Alignment::Axis& runs = out.axes[op.attrs[0]];
      runs.contiguous = max(runs.contiguous, min(powerOfTwoIn(op.attrs[2]), extent));
      runs.constant = max(runs.constant, min(powerOfTwoIn(op.attrs[3]), extent));
      runs.divisor = max(runs.divisor, powerOfTwoIn(op.attrs[1]));
      break;
    }
    case Opcode::Mul: out.divisor = product(a.divisor, b.divisor); break;
    case Opcode::Shl: out.divisor = product(a.divisor, smallShift ? int64_t{1} << *literal : 1); break;
    case Opcode::ShrS:
    case Opcode::ShrU:
      if (!smallShift) break;
      out.divisor = max<int64_t>(1, a.divisor >> *literal);
      constantOver([&](int axis) { return alignedRun(a, axis, int64_t{1} << *literal); });
      break;
    case Opcode::DivS:
    case Opcode::DivU:
      if (literal > 0 && a.divisor % *literal == 0) out.divisor = a.divisor / *literal;
      // Signed division rounds a negative run's first element differently from the rest, so it keeps no runs.
      if (op.code == Opcode::DivU) constantOver([&](int axis) { return runBetweenMultiples(a, b, axis); });
      break;
    case Opcode::RemU: remainder(b.divisor); break;
    case Opcode::And:
      if (literal && *literal > 0 && std::has_single_bit(static_cast<uint64_t>(*literal) + 1)) {
        remainder(powerOfTwoIn(static_cast<uint64_t>(*literal) + 1));
      }
      out.divisor = max({out.divisor, a.divisor, b.divisor});
      break;
    case Opcode::RemS:
    case Opcode::Or:
    case Opcode::Xor:
    case Opcode::MinS:
    case Opcode::MinU:
    case Opcode::MaxS:
    case Opcode::MaxU: out.divisor = min(a.divisor, b.divisor); break;
    case Opcode::Cmp:
      switch (op.attr<Predicate>(0)) {
        case Predicate::Lt:
        case Predicate::LtU:
        case Predicate::Ge:
        case Predicate::GeU: constantOver([&](int axis) { return runBetweenMultiples(a, b, axis); }); break;
        case Predicate::Gt:
        case Predicate::GtU:
        case Predicate::Le:
        case Predicate::LeU: constantOver([&](int axis) { return runBetweenMultiples(b, a, axis); }); break;
        default: break;
      }
      break;
    default: break;
  }
  return out;
}

Alignment Alignments::ofReshaped(const Op& op) const {
  Alignment out = unknown(op.result());
  const Shape& shape = fn_.shape(op.result());
  if (op.code == Opcode::Const && !isFloat(fn_.element(op.result()))) out.divisor = powerOfTwoIn(op.attrs[0]);
  if (op.code == Opcode::Iota) out.axes[0] = {powerOfTwoIn(shape[0]), 1, powerOfTwoIn(shape[0])};
  if (op.code == Opcode::Iota && out.axes[0].contiguous == shape[0]) out.axes[0].divisor = kLargestDivisor;
  if (op.code == Opcode::Convert) return (*this)[op.operands[0]];
  if (op.code != Opcode::Splat && op.code != Opcode::Broadcast && op.code != Opcode::Transpose &&
      op.code != Opcode::Reshape) {
    return out;
  }

  const Alignment& source = (*this)[op.operands[0]];
  const Shape& from = fn_.shape(op.operands[0]);
  out.divisor = source.divisor;
  out.step = source.step;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t extent = powerOfTwoIn(shape[axis]);
    if (op.code == Opcode::Transpose) {
      out.axes[axis] = source.axes[op.attrs[axis]];
    } else if (op.code == Opcode::Splat || (op.code == Opcode::Broadcast && from[axis] == 1)) {
      out.axes[axis].constant = extent;
    } else if (op.code == Opcode::Broadcast) {
      out.axes[axis] = source.axes[axis];
    } else {
      for (int old = 0; old < rankOf(source); ++old) {
        if (from[old] == 1 || innerSize(from, old) != innerSize(shape, axis)) continue;
        const int64_t contiguous = min(source.axes[old].contiguous, extent);
        out.axes[axis] = {contiguous, min(source.axes[old].constant, extent), source.divisorAt(old, contiguous)};
      }
    }
  }
  return out;
}

}  // namespace tilework::analysis
