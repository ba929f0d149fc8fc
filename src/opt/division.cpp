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

}  // namespace tilework::opt
