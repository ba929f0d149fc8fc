#include "support/minifloat.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace tilework {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

TEST(Minifloat, EveryFinitePatternRoundTrips) {
  for (const Minifloat& format : {kFloat16, kBFloat16, kFloat8E4M3, kFloat8E5M2}) {
    for (uint32_t bits = 0; bits < 2U << (format.exponentBits + format.mantissaBits); ++bits) {
      const double value = format.decode(bits);
      if (!std::isfinite(value)) continue;
      ASSERT_EQ(format.encode(value), bits);
    }
  }
}

TEST(Minifloat, RoundsTiesToEven) {
  EXPECT_EQ(kFloat16.decode(kFloat16.encode(2049)), 2048);
  EXPECT_EQ(kFloat16.decode(kFloat16.encode(2051)), 2052);
  EXPECT_EQ(kFloat16.decode(kFloat16.encode(2051, Rounding::TowardZero)), 2050);
  EXPECT_EQ(kFloat16.encode(std::ldexp(1.0, -25)), 0U);
}

TEST(Minifloat, OverflowSaturatesOnlyInEightBits) {
  EXPECT_EQ(kFloat16.decode(kFloat16.encode(65520)), kInfinity);
  EXPECT_EQ(kFloat8E4M3.decode(kFloat8E4M3.encode(1e300)), 448);
  EXPECT_EQ(kFloat8E5M2.decode(kFloat8E5M2.encode(-kInfinity)), -57344);
  EXPECT_EQ(kFloat8E5M2.decode(0x7c), kInfinity);
  EXPECT_TRUE(std::isnan(kFloat8E4M3.decode(0x7f)));
}

}  // namespace
}  // namespace tilework
