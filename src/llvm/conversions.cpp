#include "llvm/conversions.h"

#include "opt/narrow_floats.h"

namespace tilework::llvm {
namespace {

using namespace ir;
using namespace opt;
using X = Expression;

/// Both fp8 formats fit into the bits of an f16.
X widenThroughHalf(X x) {
  const X bits = x.bits().cast(Opcode::SExt, Scalar::I16);
  if (x.element() == Scalar::F8E5M2) return (bits << 8).as(Scalar::F16).cast(Opcode::FCast, Scalar::F32);
  // Only in a NaN does adding one carry into the exponent's spare bit.
  const X half = (bits << 7) & 0xBF80;
  const X withNan = ((half + 0x80) & 0x4000) | half;
  return withNan.as(Scalar::F16).cast(Opcode::FCast, Scalar::F32) * 256;
}

Value floatCast(Builder& b, bool convertsF16, X x, const Type& type, Rounding rounding) {
  const Scalar from = x.element();
  const Scalar to = type.element;
  const bool nearest = rounding == Rounding::NearestEven;
  if (from == to && !isFloat8(to)) return x;
  if (from == Scalar::F32) {
    if (to == Scalar::F64 || (to == Scalar::F16 && nearest && convertsF16)) return {};
    return narrowByHand(x, to, rounding);
  }
  if (to == Scalar::F32) {
    if (from == Scalar::F64) return nearest ? Value{} : truncateToSingle(x, false);
    if (from == Scalar::BF16 || !convertsF16) return widenByHand(x);
    return from == Scalar::F16 ? Value{} : widenThroughHalf(x);
  }
  const X single = from == Scalar::F64 ? truncateToSingle(x, true) : x.cast(Opcode::FCast, Scalar::F32);
  return b.emit(Opcode::FCast, type, {single}, attributes(rounding));
}

/// As in support/narrow_fma.h. Only bf16 has the range for a sum that a double rounds to a false tie.
X sumRoundedToOdd(X product, X addend) {
  const X sum = product + addend;
  const X partOfAddend = sum - product;
  const X lost = (product - (sum - partOfAddend)) + (addend - partOfAddend);
  const X towardZero = sum.bits() - ((sum.bits() ^ lost.bits()) >> 63);
  return (towardZero | 1).as(Scalar::F64).where(lost.apply(Opcode::FAbs) > 0, sum);
}

}  // namespace

Value throughWiderFloats(Builder& b, bool convertsF16, Opcode code, const Type& type, const Values& operands,
                         const Attributes& attrs) {
  const X x(b, operands[0]);
  const uint64_t sign = uint64_t{1} << (bitsOf(x.element()) - 1);
  switch (code) {
    case Opcode::FCast: return floatCast(b, convertsF16, x, type, static_cast<Rounding>(attrs[0]));
    case Opcode::FNeg: return (x.bits() ^ sign).as(type.element);
    case Opcode::FAbs: return (x.bits() & ~sign).as(type.element);
    case Opcode::SToF:
    case Opcode::UToF: return faithfulFloat(code, x).cast(Opcode::FCast, type.element);
    default: break;
  }
  const Scalar wide = code == Opcode::Fma ? Scalar::F64 : Scalar::F32;
  Values widened;
  for (const Value operand : operands) widened.push_back(b.cast(Opcode::FCast, operand, wide));
  if (code == Opcode::Fma && type.element == Scalar::BF16) {
    return sumRoundedToOdd(X(b, widened[0]) * widened[1], X(b, widened[2])).cast(Opcode::FCast, type.element);
  }
  if (!isFloat(type.element)) return b.emit(code, type, widened, attrs);
  return b.cast(Opcode::FCast, b.emit(code, type.with(wide), widened, attrs), type.element);
}

}  // namespace tilework::llvm
