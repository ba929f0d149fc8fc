#include "support/minifloat.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tilework {
namespace {

constexpr int kDoubleBias = 1023;
constexpr int kDoubleMantissaBits = 52;

double powerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + kDoubleBias) << kDoubleMantissaBits);
}

}  // namespace

double Minifloat::decode(uint32_t bits) const {
  const uint32_t signBit = 1U << (exponentBits + mantissaBits);
  const uint32_t magnitude = bits & (signBit - 1);
  const uint32_t mantissa = bits & ((1U << mantissaBits) - 1);
  const int exponent = static_cast<int>(magnitude >> mantissaBits);
  const int bias = (1 << (exponentBits - 1)) - 1;
  double value = 0;
  if (hasInfinity ? exponent == (1 << exponentBits) - 1 : magnitude == signBit - 1) {
    value = mantissa == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  } else {
    const uint32_t significand = mantissa | (exponent > 0 ? 1U << mantissaBits : 0);
    value = significand * powerOfTwo(std::max(exponent, 1) - bias - mantissaBits);
  }
  return (bits & signBit) != 0 ? -value : value;
}

uint32_t Minifloat::encode(double value, Rounding rounding) const {
  const uint32_t signBit = 1U << (exponentBits + mantissaBits);
  if (std::isnan(value)) return signBit - 1;
  const uint32_t sign = std::signbit(value) ? signBit : 0;
  const uint32_t largest = hasInfinity ? signBit - (1U << mantissaBits) - 1 : signBit - 2;
  if (std::isinf(value)) return sign | (saturates ? largest : largest + 1);

  const int lowestExponent = 2 - (1 << (exponentBits - 1));
  const int ownExponent =
      static_cast<int>(std::bit_cast<uint64_t>(std::fabs(value)) >> kDoubleMantissaBits) - kDoubleBias;
  const int exponent = std::max(ownExponent, lowestExponent);
  const double units = std::fabs(value) * powerOfTwo(mantissaBits - exponent);
  auto significand = static_cast<uint64_t>(units);
  const double rest = units - static_cast<double>(significand);
  if (rounding == Rounding::NearestEven && (rest > 0.5 || (rest == 0.5 && significand % 2 == 1))) ++significand;
  // The significand's leading one, or its carry, lands in the exponent field.
  const uint64_t magnitude = (static_cast<uint64_t>(exponent - lowestExponent) << mantissaBits) + significand;
  if (magnitude <= largest) return sign | static_cast<uint32_t>(magnitude);
  return sign | (saturates || rounding == Rounding::TowardZero ? largest : largest + 1);
}

}  // namespace tilework
