#include "opt/math.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>
#include <vector>

#include "ir/expression.h"
#include "ir/scalar.h"
#include "opt/math_constants.h"
#include "support/error.h"

namespace tilework::opt {
namespace {

using namespace ir;
using namespace constants;
using X = Expression;
using Numbers = std::span<const double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Format {
  Scalar type;
  int mantissaBits;
  int bias;
  // Polynomials, lowest power first.
  Numbers exp;   ///< (e^x - 1) / x
  Numbers exp2;  ///< (2^x - 1) / x
  Numbers log;   ///< For f32 (log(1 + x) - x) / x^2; for f64 2 (atanh(x) - x) / x^3, in x^2.
  Numbers sin;   ///< (sin(x) - x) / x^3, in x^2.
  Numbers tanh;  ///< (tanh(x) - x) / x^3, in x^2.
  Numbers erf;   ///< (erf(x) - x) / x, in x^2.
  Numbers erfc;  ///< log2(erfc(x + 7/8))
  // Sums. The early terms of ln2 and halfPi are short enough for their multiples to be exact.
  Numbers ln2;
  Numbers log2e;
  Numbers halfPi;

  /// Adding this rounds a small number to an integer, and leaves it in the low bits.
  double shifter() const { return std::ldexp(1.5, mantissaBits); }
  uint64_t mantissaMask() const { return (uint64_t{1} << mantissaBits) - 1; }
  uint64_t signMask() const { return uint64_t{1} << (bitsOf(type) - 1); }
};

constexpr Format kSingle{Scalar::F32, 23,      127,      kExpF32, kExp2F32,  kLogF32,   kSinF32,
                         kTanhF32,    kErfF32, kErfcF32, kLn2F32, kLog2eF32, kHalfPiF32};
constexpr Format kDouble{Scalar::F64, 52,      1023,     kExpF64, kExp2F64,  kLogF64,   kSinF64,
                         kTanhF64,    kErfF64, kErfcF64, kLn2F64, kLog2eF64, kHalfPiF64};

X polynomial(X x, Numbers coefficients) {
  X sum = x.like(coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = sum.fma(x, coefficients[i]);
  return sum;
}

/// x + x^3 p(x^2)
X oddPolynomial(X x, Numbers coefficients) {
  const X square = x * x;
  const X cube = square * x;
  return polynomial(square, coefficients).fma(cube, x);
}

X withSignOf(X magnitude, X x, const Format& f) {
  const X sign = x.bits() & f.signMask();
  return (magnitude.bits() | sign).as(f.type);
}

/// e^x or 2^x as a fraction times a power of two. The power is `lift` too high, and the fraction as much too low.
struct Exponential {
  X fraction;
  X exponent;  ///< Biased, in the low bits.

  X times(int doublings, const Format& f) const {
    return fraction * ((exponent + doublings) << f.mantissaBits).as(f.type);
  }
};

Exponential splitExponential(X x, bool natural, int lift, const Format& f) {
  const double shifter = f.shifter() + f.bias + lift;
  const X shifted = natural ? x.fma(f.log2e[0], shifter) : x + shifter;
  const X whole = shifted - shifter;
  X rest = natural ? whole.fma(-f.ln2[0], x) : x - whole;
  if (natural) rest = whole.fma(-f.ln2[1], rest);
  std::vector<double> lowered;
  for (const double coefficient : natural ? f.exp : f.exp2) lowered.push_back(std::ldexp(coefficient, -lift));
  return {polynomial(rest, lowered).fma(rest, std::ldexp(1.0, -lift)), shifted.bits()};
}

/// For results that are normal numbers.
X boundedExponential(X x, bool natural, const Format& f) { return splitExponential(x, natural, 0, f).times(0, f); }

/// With the power lifted, one multiplication also gives denormals, and only results near overflow need more.
X exponential(Builder& b, X x, bool natural, const Format& f) {
  const double unit = natural ? std::numbers::ln2 : 1;
  const int lift = f.mantissaBits + 2;
  // At the lower limit the power is zero. Masked lanes hold -inf, and some processors underflow slowly.
  const X limited = x.atLeast(-(f.bias + lift) * unit);
  const double high = (f.bias - lift) * unit;
  const auto usually = [&] { return Values{splitExponential(limited, natural, lift, f).times(0, f)}; };
  const auto nearOverflow = [&] {
    const Exponential parts = splitExponential(limited.atMost((f.bias + 2) * unit), natural, lift, f);
    const X huge = parts.times(-2 * lift, f) * std::ldexp(1.0, 2 * lift);
    return Values{huge.where(limited > high, parts.times(0, f))};
  };
  return {b, b.ifElse((limited > high).any(), nearOverflow, usually)[0]};
}

/// log(1 + x) - x
X logTail(X x, const Format& f) {
  if (f.type == Scalar::F32) return polynomial(x, f.log) * x * x;
  const X ratio = x.apply(Opcode::FDiv, x + 2, {1});
  const X square = ratio * ratio;
  const X negated = x.apply(Opcode::FNeg);
  return polynomial(square, f.log).fma(square, negated) * ratio;
}

X logarithm(X x, bool natural, const Format& f) {
  // x is 2^exponent (1 + rest), with 1 + rest between the roots of 1/2 and of 2.
  const X denormal = x < std::ldexp(1.0, 1 - f.bias);
  const uint64_t lowest = encodeFloat(f.type, std::numbers::sqrt2 / 2);
  const X distance = (x * std::ldexp(1.0, f.mantissaBits)).where(denormal, x).bits() - lowest;
  const X rest = ((distance & f.mantissaMask()) + lowest).as(f.type) - 1;
  const X field = distance.apply(Opcode::ShrS, f.mantissaBits).cast(Opcode::Trunc, Scalar::I32);
  const X exponent = (field - f.mantissaBits).where(denormal, field).cast(Opcode::SToF, f.type);
  X sum = logTail(rest, f);
  if (natural) {
    sum = exponent.fma(f.ln2[0], exponent.fma(f.ln2[1], sum) + rest);
  } else {
    sum = rest.fma(f.log2e[0], sum.fma(f.log2e[0], rest * f.log2e[1])) + exponent;
  }
  sum = sum.where(x < kInfinity, x);
  sum = sum.unless(x < 0, kNan);
  return sum.unless(x.equals(0), -kInfinity);
}

/// An angle as a multiple of pi, of which only the parity is kept, and the rest.
struct Reduced {
  X rest;  ///< In f64.
  X odd;   ///< An i64 whose lowest bit is the parity.
};

/// The 192 bits of 1/pi from bit `position` of the table on, highest word first.
std::array<X, 3> inversePiFrom(X position, const Format& f) {
  const X index = position >> 6;
  std::vector<X> words;
  words.reserve(4);
  for (size_t i = 0; i < 4; ++i) words.push_back(position.like(kInversePi[i]));
  for (int first = 1; first <= (f.bias + 12) / 64; ++first) {
    const X here = index.equals(first);
    for (size_t i = 0; i < 4; ++i) words[i] = words[i].unless(here, kInversePi[first + i]);
  }
  const X left = position & 63;
  const X right = position.like(64) - left;
  const auto joined = [&](size_t i) {
    const X high = words[i] << left;
    return high | (words[i + 1] >> right);
  };
  return {joined(0), joined(1), joined(2)};
}

/// Multiplies the mantissa by those bits of 1/pi that matter modulo 2, in fixed point with one bit before the point.
Reduced reduceHugeAngle(X angle, bool cosine, const Format& f) {
  const X mantissa = (angle.bits() & kDouble.mantissaMask()) | (kDouble.mantissaMask() + 1);
  const auto [first, second, third] = inversePiFrom((angle.bits() >> 52) - (1075 - 63), f);
  const X partial = mantissa * second;
  const X low = mantissa.apply(Opcode::MulHiU, third) + partial;
  X high = low.compare(Predicate::LtU, partial).cast(Opcode::ZExt, Scalar::I64);
  high = mantissa.apply(Opcode::MulHiU, second) + high;
  high = mantissa * first + high;
  constexpr uint64_t kHalf = uint64_t{1} << 62;
  if (cosine) high = high + kHalf;
  const X borrowed = low >> 63;
  const X coarse = ((high << 1) | borrowed).cast(Opcode::SToF, Scalar::F64);
  const X turns = ((low << 1) >> 11).cast(Opcode::SToF, Scalar::F64).fma(0x1p-53, coarse);
  return {turns * (std::numbers::pi * 0x1p-64), (high + kHalf) >> 63};
}

/// The cosine is the sine a quarter turn later.
Reduced reduceAngle(Builder& b, X angle, bool cosine, const Format& f) {
  const X shifted = angle.fma(std::numbers::inv_pi, cosine ? 0.5 : 0.0) + kDouble.shifter();
  const X quarters = (shifted - kDouble.shifter()).fma(2, cosine ? -1 : 0);
  X rest = angle;
  for (const double piece : f.halfPi) rest = quarters.fma(-piece, rest);
  const X odd = shifted.bits();

  const X finite = angle < kInfinity;
  const X huge = (angle > 0x1p20) & finite;
  const auto slowly = [&] {
    const Reduced exact = reduceHugeAngle(angle, cosine, f);
    return Values{exact.rest.where(huge, rest), exact.odd.where(huge, odd)};
  };
  const Values chosen = b.ifElse(huge.any(), slowly, [&] { return Values{rest, odd}; });
  return {{b, chosen[0]}, {b, chosen[1]}};
}

X sine(Builder& b, X x, bool cosine, const Format& f) {
  const auto [rest, odd] = reduceAngle(b, x.apply(Opcode::FAbs).cast(Opcode::FCast, Scalar::F64), cosine, f);
  const int width = bitsOf(f.type);
  X sign = odd.cast(Opcode::Trunc, intOfBits(width)) << (width - 1);
  if (!cosine) sign = (x.bits() & f.signMask()) ^ sign;
  const X value = oddPolynomial(rest.cast(Opcode::FCast, f.type), f.sin).atLeast(-1).atMost(1);
  return (value.bits() ^ sign).as(f.type);
}

X hyperbolicTangent(X x, const Format& f, bool isFast) {
  const X size = x.apply(Opcode::FAbs);
  const X growth = isFast ? (size * (2 * std::numbers::log2e)).apply(Opcode::Exp2)
                          : boundedExponential(size.atMost(20) * 2, true, f);
  const X large = x.like(-2).apply(Opcode::FDiv, growth + 1, {isFast ? 0 : 1}) + 1;
  const X isSmall = size < 0.625;
  return withSignOf(oddPolynomial(size, f.tanh).where(isSmall, large), x, f);
}

X errorFunction(X x, const Format& f, bool isFast) {
  const X size = x.apply(Opcode::FAbs);
  const X past = size.atMost(f.type == Scalar::F32 ? 4 : 6) - 0.875;
  const X power = polynomial(past, f.erfc);
  const X large = (isFast ? power.apply(Opcode::Exp2) : boundedExponential(power, false, f)).apply(Opcode::FNeg) + 1;
  const X isSmall = size < 0.875;
  return withSignOf(polynomial(size * size, f.erf).fma(size, size).where(isSmall, large), x, f);
}

/// A positive number as an integer and a biased exponent of at least 1, both in i64.
struct Parts {
  X mantissa;
  X exponent;
};

Parts partsOf(X size, const Format& f) {
  const X bits = size.bits().cast(Opcode::ZExt, Scalar::I64);
  const X exponent = (bits >> f.mantissaBits).apply(Opcode::MaxS, 1);
  return {bits - ((exponent - 1) << f.mantissaBits), exponent};
}

/// Long division of the mantissas, with as many bits a trip as an i64 has room for.
X remainder(Builder& b, X x, X y, const Format& f) {
  const X dividend = x.apply(Opcode::FAbs);
  const X divisor = y.apply(Opcode::FAbs);
  const Parts top = partsOf(dividend, f);
  const Parts bottom = partsOf(divisor, f);
  const X modulus = bottom.mantissa.apply(Opcode::MaxU, 1);
  const Values start{top.mantissa.apply(Opcode::RemU, modulus),
                     (top.exponent - bottom.exponent).apply(Opcode::MaxS, 0)};
  const std::vector<Type> types = b.typesOf(start);
  const RegionId test = b.makeRegion(types, [&](const Values& now) { return Values{(X(b, now[1]) > 0).any()}; });
  const RegionId trip = b.makeRegion(types, [&](const Values& now) {
    const X step = X(b, now[1]).apply(Opcode::MinS, 63 - f.mantissaBits);
    return Values{(X(b, now[0]) << step).apply(Opcode::RemU, modulus), X(b, now[1]) - step};
  });
  Op& loop = b.fn[b.create(Opcode::While, start, types)];
  loop.regions = {test, trip};

  const X scale = (bottom.exponent << f.mantissaBits).cast(Opcode::Trunc, intOfBits(bitsOf(f.type))).as(f.type);
  X rest = X(b, loop.results[0]).cast(Opcode::SToF, f.type) * std::ldexp(1.0, -f.mantissaBits) * scale;
  rest = rest.unless(dividend < divisor, dividend);
  rest = rest.where(dividend < kInfinity, kNan);
  return withSignOf(rest.where(divisor > 0, kNan), x, f);
}

}  // namespace

bool canExpandMath(Opcode code) { return code == Opcode::FRem || (code >= Opcode::Exp && code <= Opcode::Erf); }

Value expandMath(Builder& builder, Opcode code, const Values& operands, bool hasFastExp2) {
  const X x(builder, operands[0]);
  TW_CHECK(x.element() == Scalar::F32 || x.element() == Scalar::F64);
  const Format& format = x.element() == Scalar::F32 ? kSingle : kDouble;
  const bool isFast = hasFastExp2 && x.element() == Scalar::F32;
  switch (code) {
    case Opcode::Exp:
    case Opcode::Exp2: return exponential(builder, x, code == Opcode::Exp, format);
    case Opcode::Log:
    case Opcode::Log2: return logarithm(x, code == Opcode::Log, format);
    case Opcode::Sin:
    case Opcode::Cos: return sine(builder, x, code == Opcode::Cos, format);
    case Opcode::Tanh: return hyperbolicTangent(x, format, isFast);
    case Opcode::Erf: return errorFunction(x, format, isFast);
    case Opcode::FRem: return remainder(builder, x, {builder, operands[1]}, format);
    default: internalError("{} has no expansion", infoOf(code).name);
  }
}

}  // namespace tilework::opt
