// cvt.
#include <algorithm>
#include <cmath>

#include "sim/decoder.h"

namespace tilework::sim {
namespace {

using In = const Instruction&;
using Bits = uint64_t;

constexpr uint32_t kFlushes = 1;
constexpr uint32_t kSaturates = 2;
constexpr uint32_t kStaysFinite = 4;
constexpr uint32_t kRectifies = 8;
constexpr uint32_t kRoundsToInteger = 16;
constexpr uint32_t kTiesAway = 32;

Bits largestOf(Type type) { return lowBits(~Bits{0}, type.bits - (type.isSigned() ? 1 : 0)); }
Bits smallestOf(Type type) { return type.isSigned() ? ~largestOf(type) : 0; }

Bits integerToInteger(In in, Bits a, Bits, Bits) {
  const Bits value = extended(a, in.sourceType);
  if (!in.has(kSaturates)) return extended(value, in.type);
  if (!in.sourceType.isSigned() || static_cast<int64_t>(value) >= 0) return std::min(value, largestOf(in.type));
  return std::max(static_cast<int64_t>(value), static_cast<int64_t>(smallestOf(in.type)));
}

/// Folds the bits that a double cannot hold into a lower one, so that narrowing it further rounds only once.
double withStickyBit(Bits magnitude) {
  constexpr Bits kSticky = 1U << 11;
  const bool fits = magnitude >> 53 == 0 || magnitude % kSticky == 0;
  return static_cast<double>(fits ? magnitude : (magnitude & ~(kSticky - 1)) | kSticky);
}

Bits integerToFloat(In in, Bits a, Bits, Bits) {
  const Bits bits = extended(a, in.sourceType);
  const bool negative = in.sourceType.isSigned() && static_cast<int64_t>(bits) < 0;
  double value = 0;
  if (in.type.format != Format::F64) {
    value = negative ? -withStickyBit(0 - bits) : withStickyBit(bits);
  } else if (bits != 0) {
    value = negative ? static_cast<double>(static_cast<int64_t>(bits)) : static_cast<double>(bits);
  }
  return floatBits(in.has(kSaturates) ? saturated(value) : value, in.type.format, in.rounding);
}

double sourceValue(In in, Bits a) {
  const Format format = in.sourceType.format;
  const double value = floatValue(in.has(kFlushes) && format == Format::F32 ? flushed(a, format) : a, format);
  return in.has(kRoundsToInteger) ? std::nearbyint(value) : value;
}

Bits floatToInteger(In in, Bits a, Bits, Bits) {
  const double value = sourceValue(in, a);
  if (std::isnan(value)) {
    return in.type.bits == 64 || in.sourceType.bits == 64 ? extended(Bits{1} << (in.type.bits - 1), in.type) : 0;
  }
  if (value >= std::ldexp(1.0, std::bit_width(largestOf(in.type)))) return largestOf(in.type);
  if (value <= static_cast<double>(static_cast<int64_t>(smallestOf(in.type)))) return smallestOf(in.type);
  return value < 0 ? static_cast<int64_t>(value) : static_cast<Bits>(value);
}

Bits floatToFloat(In in, Bits a, Bits, Bits) {
  const Format format = in.type.format;
  double value = sourceValue(in, a);
  if (in.has(kSaturates)) value = saturated(value);
  if (in.has(kRectifies) && value <= 0) value = 0;
  if (in.has(kTiesAway) && std::isfinite(value) && value != 0) value = std::nextafter(value, 2 * value);
  Bits bits = floatBits(value, format, in.rounding);
  if (in.has(kStaysFinite) && std::isinf(floatValue(bits, format))) {
    bits = floatBits(std::copysign(0x1p200, value), format, RoundingMode::Zero);
  }
  return in.has(kFlushes) && format == Format::F32 ? flushed(bits, format) : bits;
}

/// The first operand becomes the upper half.
Bits twoFloatsToPair(In in, Bits a, Bits b, Bits) {
  return floatToFloat(in, a, 0, 0) << in.type.bits | floatToFloat(in, b, 0, 0);
}

Bits pairToPair(In in, Bits a, Bits, Bits) { return twoFloatsToPair(in, a >> in.sourceType.bits, a, 0); }

BitsFunction conversionBetween(Type from, Type to) {
  if (to.count == 2) return from.count == 2 ? pairToPair : twoFloatsToPair;
  if (from.isFloat()) return to.isFloat() ? floatToFloat : floatToInteger;
  return to.isFloat() ? integerToFloat : integerToInteger;
}

}  // namespace

bool decodeConversion(Decoder& decoder) {
  if (decoder.opcode() != "cvt") return false;
  Instruction& out = decoder.out();
  out.type = decoder.takeType();
  out.sourceType = decoder.takeType();
  if (const auto mode = decoder.takeOneOf({"rni", "rzi", "rmi", "rpi"})) {
    out.rounding = static_cast<RoundingMode>(*mode);
    out.flags = kRoundsToInteger;
  } else if (out.sourceType.isFloat() && !out.type.isFloat()) {
    decoder.malformed("a conversion to an integer needs .rni, .rzi, .rmi or .rpi");
  }
  decoder.takeRounding();
  decoder.takeFlag("rna", kTiesAway);
  decoder.takeFlag("ftz", kFlushes);
  decoder.takeFlag("sat", kSaturates);
  decoder.takeFlag("satfinite", kStaysFinite);
  decoder.takeFlag("relu", kRectifies);
  out.run = runBitsFunction;
  out.bitsFunction = conversionBetween(out.sourceType, out.type);
  if (out.bitsFunction == twoFloatsToPair) {
    decoder.addScalarOperands({out.sourceType, out.sourceType});
  } else {
    decoder.addScalarOperands({out.sourceType});
  }
  return true;
}

}  // namespace tilework::sim
