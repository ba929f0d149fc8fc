#include "sim/numbers.h"

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <utility>

#include "support/minifloat.h"

namespace tilework::sim {
namespace {

constexpr Minifloat kTensorFloat{8, 10, true, false};
constexpr int kTensorFloatShift = 13;

const Minifloat& minifloatOf(Format format) {
  switch (format) {
    case Format::F16: return kFloat16;
    case Format::BF16: return kBFloat16;
    case Format::E4M3: return kFloat8E4M3;
    case Format::E5M2: return kFloat8E5M2;
    default: return kTensorFloat;
  }
}

}  // namespace

std::optional<Type> typeNamed(std::string_view name) {
  using enum Format;
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"b32", {Bits, 32}},      {"f32", {F32, 32}},       {"s32", {Signed, 32}},   {"u32", {Unsigned, 32}},
      {"b64", {Bits, 64}},      {"f64", {F64, 64}},       {"s64", {Signed, 64}},   {"u64", {Unsigned, 64}},
      {"b16", {Bits, 16}},      {"f16", {F16, 16}},       {"s16", {Signed, 16}},   {"u16", {Unsigned, 16}},
      {"b8", {Bits, 8}},        {"s8", {Signed, 8}},      {"u8", {Unsigned, 8}},   {"pred", kPredicate},
      {"bf16", {BF16, 16}},     {"tf32", {TF32, 32}},     {"f16x2", {F16, 16, 2}}, {"bf16x2", {BF16, 16, 2}},
      {"e4m3x2", {E4M3, 8, 2}}, {"e5m2x2", {E5M2, 8, 2}}, {"e4m3", {E4M3, 8}},     {"e5m2", {E5M2, 8}},
  };
  for (const auto& [spelling, type] : kTypes) {
    if (spelling == name) return type;
  }
  return std::nullopt;
}

HostRounding::HostRounding(RoundingMode mode) : mode_(mode) {
  static constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  if (mode_ != RoundingMode::Nearest) std::fesetround(kModes[static_cast<size_t>(mode)]);
}

HostRounding::~HostRounding() {
  if (mode_ != RoundingMode::Nearest) std::fesetround(FE_TONEAREST);
}

double narrowFloatValue(uint64_t bits, Format format) {
  if (format == Format::BF16) return floatValue(bits << 16, Format::F32);
  if (format == Format::TF32) bits >>= kTensorFloatShift;
  return minifloatOf(format).decode(static_cast<uint32_t>(bits));
}

uint64_t narrowFloatBits(double value, Format format, RoundingMode mode) {
  const Minifloat& minifloat = minifloatOf(format);
  uint32_t bits = minifloat.encode(value, mode == RoundingMode::Nearest ? Rounding::NearestEven : Rounding::TowardZero);
  const bool outward = (mode == RoundingMode::Up && value > 0) || (mode == RoundingMode::Down && value < 0);
  if (outward && minifloat.decode(bits) != value) ++bits;
  return format == Format::TF32 ? bits << kTensorFloatShift : bits;
}

uint64_t flushed(uint64_t bits, Format format) {
  switch (format) {
    case Format::F32: return (bits & 0x7F800000) == 0 ? bits & 0x80000000 : bits;
    case Format::F16: return (bits & 0x7C00) == 0 ? bits & 0x8000 : bits;
    case Format::BF16: return (bits & 0x7F80) == 0 ? bits & 0x8000 : bits;
    default: return bits;
  }
}

double saturated(double value) { return value > 0 ? std::min(value, 1.0) : 0.0; }

double floatMin(double a, double b) {
  if (a == b) return std::signbit(a) ? a : b;
  return std::isnan(a) || b < a ? b : a;
}

double floatMax(double a, double b) { return -floatMin(-a, -b); }

}  // namespace tilework::sim
