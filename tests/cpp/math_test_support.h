// Measures the error of an implementation of the maths functions.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "ir/scalar.h"

namespace tilework::testing {

struct MathFunction {
  ir::Opcode code;
  long double (*exact)(long double);
  double bound;  ///< In units in the last place, for f32 and f64 alike, as docs/cpu.md gives it.
};

inline const std::vector<MathFunction> kMathFunctions{{ir::Opcode::Exp, expl, 1.5}, {ir::Opcode::Exp2, exp2l, 1.5},
                                                      {ir::Opcode::Log, logl, 1.5}, {ir::Opcode::Log2, log2l, 2},
                                                      {ir::Opcode::Sin, sinl, 3},   {ir::Opcode::Cos, cosl, 3},
                                                      {ir::Opcode::Tanh, tanhl, 2}, {ir::Opcode::Erf, erfl, 2}};

/// Special values, then in turns: any bit pattern, numbers of every moderate size, and multiples of pi / 2.
inline std::vector<uint64_t> mathSamples(ir::Scalar type, size_t count) {
  std::vector<uint64_t> samples;
  for (const double size : {0.0,
                            1.0,
                            0.625,
                            0.875,
                            88.7,
                            88.8,
                            103.5,
                            127.9,
                            128.0,
                            149.0,
                            709.7,
                            745.0,
                            1074.0,
                            0x1p20,
                            0x1p-149,
                            0x1p-126,
                            0x1p-1074,
                            0x1.fffffep127,
                            0x1.6ac5b262ca1ffp849,
                            0x1.f37c8ap95,
                            std::numeric_limits<double>::max(),
                            std::numeric_limits<double>::infinity(),
                            std::nan("")}) {
    samples.push_back(ir::encodeFloat(type, size));
    samples.push_back(ir::encodeFloat(type, -size));
  }
  for (uint64_t state = 1; samples.size() < count;) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    const uint64_t random = state ^ (state >> 32);
    const double unit = static_cast<double>(static_cast<int64_t>(random)) * 0x1p-63;
    const int turn = static_cast<int>(samples.size() % 16);
    const double value = turn == 1 ? std::round(unit * 1e6) * std::numbers::pi / 2 : std::ldexp(unit, turn - 4);
    samples.push_back(turn == 0 ? ir::truncateTo(type, random) : ir::encodeFloat(type, value));
  }
  return samples;
}

/// In units in the last place; infinite for a wrong NaN, infinity or sign.
inline double errorInUlps(ir::Scalar type, uint64_t bits, long double exact) {
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  const double got = ir::decodeFloat(type, bits);
  if (std::isnan(got) || std::isnan(exact)) return std::isnan(got) == std::isnan(exact) ? 0 : kWrong;
  if (std::signbit(got) != std::signbit(exact)) return kWrong;
  if (bits == ir::encodeFloat(type, static_cast<double>(exact)) && (std::isinf(got) || got == 0)) return 0;
  const bool single = type == ir::Scalar::F32;
  const int exponent = std::max(std::ilogb(exact), single ? -126 : -1022) - (single ? 23 : 52);
  return std::isinf(exact) ? kWrong : static_cast<double>(std::ldexp(std::fabs(got - exact), -exponent));
}

}  // namespace tilework::testing
