#include "opt/narrow_floats.h"

#include <cmath>

#include "support/minifloat.h"

namespace tilework::opt {

using namespace ir;
using X = Expression;

namespace {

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

}  // namespace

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

X truncateToSingle(X x, bool sticky) {
  const X nearest = x.cast(Opcode::FCast, Scalar::F32);
  const X back = nearest.cast(Opcode::FCast, Scalar::F64);
  const X size = x.apply(Opcode::FAbs);
  const X overshoot = (back.apply(Opcode::FAbs) > size).cast(Opcode::ZExt, Scalar::I32);
  const X bits = nearest.bits() - overshoot;
  return (sticky ? bits | back.differs(x).cast(Opcode::ZExt, Scalar::I32) : bits).as(Scalar::F32);
}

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

}  // namespace tilework::opt
