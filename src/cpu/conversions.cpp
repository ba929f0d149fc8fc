#include "cpu/conversions.h"

#include <cmath>

namespace tilework::cpu {
namespace {

using namespace ir;
using X = Expression;

constexpr int kMantissaBits = 23;
constexpr int kBias = 127;
constexpr uint32_t kInfinityBits = 0x7F800000;
constexpr uint32_t kSignBit = 0x80000000;

/// A narrow format beside f32.
struct Narrow : Minifloat {
  explicit Narrow(Scalar type)
      : Minifloat(type == Scalar::F16      ? kFloat16
                  : type == Scalar::BF16   ? kBFloat16
                  : type == Scalar::F8E4M3 ? kFloat8E4M3
                                           : kFloat8E5M2) {}

  int width = 1 + exponentBits + mantissaBits;
  int bias = (1 << (exponentBits - 1)) - 1;
  int droppedBits = kMantissaBits - mantissaBits;
  uint32_t rebias = (kBias - bias) << kMantissaBits;
  uint32_t nan = (1U << (width - 1)) - 1;
  uint32_t largest = hasInfinity ? nan - (1U << mantissaBits) : nan - 1;
  double smallest = std::ldexp(1.0, 1 - bias - mantissaBits);
};

X widenByHand(X x) {
  const Narrow f(x.element());
  const X bits = x.bits().cast(Opcode::ZExt, Scalar::I32);
  if (f.bias == kBias) return (bits << f.droppedBits).as(Scalar::F32);
  const X size = bits & f.nan;
  X wide = (size << f.droppedBits) + f.rebias;
  const X denormal = (size.cast(Opcode::SToF, Scalar::F32) * f.smallest).bits();
  wide = denormal.where(size < (1 << f.mantissaBits), wide);
  const X special = size > f.largest;
  wide = (wide | kInfinityBits).where(special, wide);
  return (((bits << (32 - f.width)) & kSignBit) | wide).as(Scalar::F32);
}

/// Both fp8 formats fit into the bits of an f16.
X widenThroughHalf(X x) {
  const X bits = x.bits().cast(Opcode::SExt, Scalar::I16);
  if (x.element() == Scalar::F8E5M2) return (bits << 8).as(Scalar::F16).cast(Opcode::FCast, Scalar::F32);
  // Only in a NaN does adding one carry into the exponent's spare bit.
  const X half = (bits << 7) & 0xBF80;
  const X withNan = ((half + 0x80) & 0x4000) | half;
  return withNan.as(Scalar::F16).cast(Opcode::FCast, Scalar::F32) * 256;
}

X narrowByHand(X x, Scalar to, Rounding rounding) {
  const Narrow f(to);
  const bool nearest = rounding == Rounding::NearestEven;
  const X size = x.bits() & ~kSignBit;
  X code = size - f.rebias;
  if (nearest) code = ((size >> f.droppedBits) & 1) + ((1 << (f.droppedBits - 1)) - 1) + code;
  code = code >> f.droppedBits;
  if (f.bias != kBias) {
    const X units = size.as(Scalar::F32) * (1 / f.smallest);
    const X denormal = ((nearest ? units : units.apply(Opcode::Floor)) + 0x1p23).bits() & f.nan;
    code = denormal.where(size < f.rebias + (1U << kMantissaBits), code);
    code = code.apply(Opcode::MinS, f.saturates || !nearest ? f.largest : f.largest + 1);
    if (!f.saturates && !nearest) code = code.unless(size.equals(kInfinityBits), f.largest + 1);
  }
  code = ((x.bits() >> (32 - f.width)) & (f.nan + 1)) | code;
  return code.unless(size > kInfinityBits, f.nan).cast(Opcode::Trunc, intOfBits(f.width)).as(to);
}

/// From f64 to f32. With `sticky`, an inexact result is odd, so that rounding it further rounds the original.
X truncateToSingle(X x, bool sticky) {
  const X nearest = x.cast(Opcode::FCast, Scalar::F32);
  const X back = nearest.cast(Opcode::FCast, Scalar::F64);
  const X size = x.apply(Opcode::FAbs);
  const X overshoot = (back.apply(Opcode::FAbs) > size).cast(Opcode::ZExt, Scalar::I32);
  const X bits = nearest.bits() - overshoot;
  return (sticky ? bits | back.differs(x).cast(Opcode::ZExt, Scalar::I32) : bits).as(Scalar::F32);
}

Value floatCast(VectorBuilder& b, X x, const Type& type, Rounding rounding) {
  const Scalar from = x.element();
  const Scalar to = type.element;
  const bool nearest = rounding == Rounding::NearestEven;
  if (from == to && !isFloat8(to)) return x;
  if (from == Scalar::F32) {
    if (to == Scalar::F64 || (to == Scalar::F16 && nearest && b.isa.convertsF16())) return {};
    return narrowByHand(x, to, rounding);
  }
  if (to == Scalar::F32) {
    if (from == Scalar::F64) return nearest ? Value{} : truncateToSingle(x, false);
    if (from == Scalar::BF16 || !b.isa.convertsF16()) return widenByHand(x);
    return from == Scalar::F16 ? Value{} : widenThroughHalf(x);
  }
  const X single = from == Scalar::F64 ? truncateToSingle(x, true) : x.cast(Opcode::FCast, Scalar::F32);
  return b.emit(Opcode::FCast, type, {single}, attributes(rounding));
}

/// A float that rounds to a narrow one as the integer would.
X faithfulFloat(Opcode code, X x) {
  if (bitsOf(x.element()) < 32) return x.cast(code, Scalar::F32);
  if (x.element() == Scalar::I64) {
    constexpr int64_t kDropped = (1 << 11) - 1;
    const X sticky = (((x & kDropped) + kDropped) | x) & ~kDropped;
    const X size = code == Opcode::SToF ? x.apply(Opcode::Abs) : x;
    x = x.where((size >> 53).equals(0), sticky);
  }
  return x.cast(code, Scalar::F64);
}

}  // namespace

Value throughWiderFloats(VectorBuilder& b, Opcode code, const Type& type, const Values& operands,
                         const Attributes& attrs) {
  const X x = b(operands[0]);
  const uint64_t sign = uint64_t{1} << (bitsOf(x.element()) - 1);
  switch (code) {
    case Opcode::FCast: return floatCast(b, x, type, static_cast<Rounding>(attrs[0]));
    case Opcode::FNeg: return (x.bits() ^ sign).as(type.element);
    case Opcode::FAbs: return (x.bits() & ~sign).as(type.element);
    case Opcode::SToF:
    case Opcode::UToF: return faithfulFloat(code, x).cast(Opcode::FCast, type.element);
    default: break;
  }
  const Scalar wide = code == Opcode::Fma ? Scalar::F64 : Scalar::F32;
  Values widened;
  for (const Value operand : operands) widened.push_back(b.cast(Opcode::FCast, operand, wide));
  if (!isFloat(type.element)) return b.emit(code, type, widened, attrs);
  return b.cast(Opcode::FCast, b.emit(code, type.with(wide), widened, attrs), type.element);
}

}  // namespace tilework::cpu
