// A multiply-add of floats narrower than 32 bits, whose result can be rounded to their type as if for the first time.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace tilework {

/// The product of two 16-bit floats is exact. An inexact sum is made odd, so that it cannot pass for a tie.
inline double fusedNarrow(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double partOfC = sum - product;
  const double lost = (product - (sum - partOfC)) + (c - partOfC);
  if (!std::isfinite(sum) || lost == 0 || (std::bit_cast<uint64_t>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, lost * std::numeric_limits<double>::infinity());
}

}  // namespace tilework
