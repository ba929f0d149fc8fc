#include "llvm/legalizer.h"

#include <cmath>
#include <utility>

#include "ir/scalar.h"
#include "llvm/conversions.h"
#include "opt/math.h"

namespace tilework::llvm {

using namespace ir;
using X = Expression;

namespace {

/// One comparison and select is the processor's own minimum or maximum, which gives `b` for equals and for NaNs.
Value extreme(const Function& fn, bool isMaximum, bool propagatesNan, X a, X b) {
  const X plain = a.where(isMaximum ? a > b : a < b, b);
  const auto known = fn.constantBits(b);
  const double constant = known ? decodeFloat(b.element(), *known) : 0;
  if (known && !std::isnan(constant) && (constant != 0 || std::signbit(constant) != isMaximum)) {
    return propagatesNan ? plain.where(a.equals(a), a) : plain;
  }
  const X left = a.bits();
  const X ofEquals = left.apply(isMaximum ? Opcode::And : Opcode::Or, b.bits()).as(a.element());
  const X ordered = ofEquals.where(a.equals(b), plain);
  return ordered.where(propagatesNan ? a.equals(a) : b.equals(b), a);
}

/// LLVM ends the process on some arithmetic with vectors of i1, so it only sees their logic.
Value legalizeBoolean(Builder& b, Opcode code, const Type& type, const Values& operands, const Attributes& attrs) {
  if ((code >= Opcode::And && code <= Opcode::Xor) || code == Opcode::SExt || code == Opcode::ZExt) return {};
  const bool isUnsigned = code == Opcode::MulHiU || code == Opcode::ShrU || code == Opcode::UToF;
  Values widened;
  for (const Value operand : operands)
    widened.push_back(b.cast(isUnsigned ? Opcode::ZExt : Opcode::SExt, operand, Scalar::I32));
  if (code == Opcode::Cmp || isFloat(type.element)) return b.emit(code, type, widened, attrs);
  return b.cast(Opcode::Trunc, b.apply(code, widened), Scalar::I1);
}

}  // namespace

X Legalizer::unguarded(Opcode code, const Type& type, const Values& operands) {
  return {b_, b_.fn[b_.create(code, operands, {type})].result()};
}

Value Legalizer::expand(Opcode code, const Type& type, const Values& operands, const Attributes& attrs) {
  if (!has(code, kElementwise) || code == Opcode::Select || code == Opcode::Bitcast) return {};
  const Scalar from = b_.fn.element(operands[0]);
  if (from == Scalar::I1) return legalizeBoolean(b_, code, type, operands, attrs);
  if (!isFloat(from) && !isFloat(type.element)) return expandInteger(code, operands);
  if (isNarrowFloat(from) || isNarrowFloat(type.element) || code == Opcode::FCast) {
    return throughWiderFloats(b_, processor_.convertsF16, code, type, operands, attrs);
  }
  return expandFloat(code, type, operands, attrs);
}

Value Legalizer::expandInteger(Opcode code, const Values& operands) {
  const X a(b_, operands.front());
  const X b(b_, operands.back());
  if (code >= Opcode::DivS && code <= Opcode::RemU) return divide(code, a, b);
  if (code < Opcode::Shl || code > Opcode::ShrU) return {};
  const int width = bitsOf(a.element());
  if (b_.ranges[b].nonNegative() && b_.ranges[b].high < width) return {};
  if (code == Opcode::ShrS) return unguarded(code, b_.fn.type(a), {a, b.apply(Opcode::MinU, width - 1)});
  const X inRange = b.compare(Predicate::LeU, width - 1);
  return unguarded(code, b_.fn.type(a), operands).where(inRange, 0);
}

Value Legalizer::divide(Opcode code, X a, X b) {
  const Type& type = b_.fn.type(a);
  const bool isSigned = code == Opcode::DivS || code == Opcode::RemS;
  const bool isQuotient = code == Opcode::DivS || code == Opcode::DivU;

  const auto known = b_.fn.constantInt(b);
  if (known && *known != 0 && *known != -1) return {};

  // Dividing by 1 apart also keeps every other quotient below the sign bit.
  const X isTrivial = (isSigned ? b + 1 : b).compare(Predicate::LeU, isSigned ? 2 : 1);
  const X divisor = b.unless(isTrivial, 2);
  const auto safely = [&] {
    if (!type.isTile() || type.element == Scalar::I64) return unguarded(code, type, {a, divisor});
    // There is no vector division of integers, but that of doubles is exact enough.
    const Opcode widen = isSigned ? Opcode::SToF : Opcode::UToF;
    const X ratio = a.cast(widen, Scalar::F64).apply(Opcode::FDiv, divisor.cast(widen, Scalar::F64), {1});
    const X quotient = unguarded(Opcode::FToS, type, {ratio});
    return isQuotient ? quotient : a - quotient * divisor;
  };
  const X result = safely();
  return result.unless(isTrivial, isQuotient ? a * b : a.like(0));
}

Value Legalizer::toInteger(Opcode code, const Type& type, X x) {
  const bool isSigned = code == Opcode::FToS;
  const double limit = std::ldexp(1.0, bitsOf(type.element) - (isSigned ? 1 : 0));
  const uint64_t largest = truncateTo(type.element, ~uint64_t{0}) >> (isSigned ? 1 : 0);
  if (type.element == Scalar::I1) return isSigned ? x.compare(Predicate::Le, -1) : x >= 1;
  const X converted = unguarded(code, type, {x});
  if (!isSigned) {
    const X floored = converted.where(x > 0, 0);
    return floored.unless(x >= limit, largest);
  }
  const X floored = converted.where(x > -limit, ~largest);
  const X bounded = floored.unless(x >= limit, largest);
  return bounded.where(x.equals(x), 0);
}

Value Legalizer::expandFloat(Opcode code, const Type& type, const Values& operands, const Attributes& attrs) {
  const X x(b_, operands[0]);
  if (opt::canExpandMath(code)) {
    const bool outer = std::exchange(splitsFma_, !processor_.hasFma);
    const Value result = opt::expandMath(b_, code, operands, processor_.hasFastExp2);
    splitsFma_ = outer;
    return result;
  }
  switch (code) {
    case Opcode::Fma: return splitsFma_ ? x * operands[1] + operands[2] : Value{};
    case Opcode::Rsqrt: return x.like(1).apply(Opcode::FDiv, b_.apply(Opcode::Sqrt, {x}, {1}), {1});
    case Opcode::FMin:
    case Opcode::FMax: return extreme(b_.fn, code == Opcode::FMax, attrs[0] != 0, x, X(b_, operands[1]));
    case Opcode::FToS:
    case Opcode::FToU: return toInteger(code, type, x);
    default: return {};
  }
}

}  // namespace tilework::llvm
