#include "opt/division.h"

#include <bit>

namespace tilework::opt {

using namespace ir;

namespace {

/// Granlund and Montgomery, "Division by invariant integers using multiplication", section 4.
Value unsignedQuotient(Builder& b, Value dividend, uint64_t divisor) {
  const int bits = bitsOf(b.fn.element(dividend));
  const int shift = static_cast<int>(std::bit_width(divisor)) - 1;
  if (std::has_single_bit(divisor)) return b.withConstant(Opcode::ShrU, dividend, shift);
  const __uint128_t scale = __uint128_t{1} << (bits + shift);
  const __uint128_t factor = scale / divisor + 1;
  const auto highHalf = [&](__uint128_t by) {
    return b.withConstant(Opcode::MulHiU, dividend, static_cast<int64_t>(by));
  };
  if (factor * divisor - scale <= __uint128_t{1} << shift) return b.withConstant(Opcode::ShrU, highHalf(factor), shift);
  // The factor needs one more bit than the type has, so its top bit is added apart.
  const Value high = highHalf(2 * scale / divisor + 1);
  return b.withConstant(Opcode::ShrU, b.add(high, b.withConstant(Opcode::ShrU, b.sub(dividend, high), 1)), shift);
}

}  // namespace

Value divideByConstant(Builder& b, Opcode code, Value dividend, int64_t divisor) {
  if (code == Opcode::RemU && std::has_single_bit<uint64_t>(divisor))
    return b.withConstant(Opcode::And, dividend, divisor - 1);
  Value quotient;
  if (code == Opcode::DivU || code == Opcode::RemU) {
    quotient = unsignedQuotient(b, dividend, divisor);
  } else {
    const Value sign = b.withConstant(Opcode::ShrS, dividend, bitsOf(b.fn.element(dividend)) - 1);
    const auto withSign = [&](Value value) { return b.sub(b.apply(Opcode::Xor, {value, sign}), sign); };
    quotient = withSign(unsignedQuotient(b, withSign(dividend), divisor));
  }
  const bool wantsQuotient = code == Opcode::DivS || code == Opcode::DivU;
  return wantsQuotient ? quotient : b.sub(dividend, b.withConstant(Opcode::Mul, quotient, divisor));
}

Reciprocal reciprocalOf(uint64_t divisor, int bits) {
  if (divisor <= 1) return {1, 0};
  const auto shift = static_cast<uint64_t>(std::bit_width(divisor - 1));
  const uint64_t excess = (uint64_t{2} << (shift - 1)) - divisor;
  return {(bits == 32 ? (excess << 32) / divisor : static_cast<uint64_t>((__uint128_t{excess} << 64) / divisor)) + 1,
          shift};
}

Value divideByReciprocal(Builder& b, Opcode code, const Values& operands, Value factor, Value shift,
                         bool isDividendNatural) {
  const bool isSigned = code == Opcode::DivS || code == Opcode::RemS;
  const Value magnitude = isSigned && !isDividendNatural ? b.apply(Opcode::Abs, {operands[0]}) : operands[0];
  const Value high = b.apply(Opcode::MulHiU, {magnitude, factor});
  Value quotient;
  if (isSigned || isDividendNatural) {
    quotient = b.apply(Opcode::ShrU, {b.add(high, magnitude), shift});
  } else {
    // That sum could carry, so it is halved first.
    const Value first = b.withConstant(Opcode::MinU, shift, 1);
    quotient = b.apply(Opcode::ShrU,
                       {b.add(high, b.apply(Opcode::ShrU, {b.sub(magnitude, high), first})), b.sub(shift, first)});
  }
  if (isSigned) {
    const Value signs = isDividendNatural ? operands[1] : b.apply(Opcode::Xor, operands);
    const Value sign = b.withConstant(Opcode::ShrS, signs, bitsOf(b.fn.element(signs)) - 1);
    quotient = b.sub(b.apply(Opcode::Xor, {quotient, sign}), sign);
  }
  return code == Opcode::DivS || code == Opcode::DivU ? quotient : b.sub(operands[0], b.mul(quotient, operands[1]));
}

}  // namespace tilework::opt
