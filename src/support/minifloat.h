// Exact conversions for the floats narrower than 32 bits.
#pragma once

#include <cstdint>

namespace tilework {

enum class Rounding : uint8_t { NearestEven, TowardZero };

struct Minifloat {
  int exponentBits;
  int mantissaBits;
  bool hasInfinity;  ///< Without it, the top exponent holds numbers and only the all-ones pattern is NaN.
  bool saturates;    ///< Overflow and infinities encode as the largest finite number, as on GPUs.

  double decode(uint32_t bits) const;
  /// Rounds once. NaN becomes the positive all-ones pattern.
  uint32_t encode(double value, Rounding rounding = Rounding::NearestEven) const;
};

inline constexpr Minifloat kFloat16{5, 10, true, false};
inline constexpr Minifloat kBFloat16{8, 7, true, false};
inline constexpr Minifloat kFloat8E4M3{4, 3, false, true};
inline constexpr Minifloat kFloat8E5M2{5, 2, true, true};

}  // namespace tilework
