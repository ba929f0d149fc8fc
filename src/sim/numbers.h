// PTX's scalar types, and how their bits relate to numbers.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tilework::sim {

enum class Format : uint8_t { Predicate, Bits, Unsigned, Signed, F64, F32, TF32, F16, BF16, E4M3, E5M2 };

struct Type {
  Format format = Format::Bits;
  uint8_t bits = 32;  ///< Of one element.
  uint8_t count = 1;  ///< 2 for the packed types, such as f16x2.

  bool isFloat() const { return format >= Format::F64; }
  bool isSigned() const { return format == Format::Signed; }
  int bytes() const { return bits * count / 8; }
};

inline constexpr Type kPredicate{Format::Predicate, 1};
inline constexpr Type kB32{Format::Bits, 32};
inline constexpr Type kB64{Format::Bits, 64};
inline constexpr Type kF32{Format::F32, 32};

std::optional<Type> typeNamed(std::string_view name);

inline uint64_t lowBits(uint64_t value, int bits) { return value << (64 - bits) >> (64 - bits); }
inline int64_t signExtended(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}
/// A register's upper bits are arbitrary, so whatever depends on them extends the value first.
inline uint64_t extended(uint64_t value, Type type) {
  return type.isSigned() ? signExtended(value, type.bits) : lowBits(value, type.bits);
}

/// In the order of PTX's rn, rz, rm and rp.
enum class RoundingMode : uint8_t { Nearest, Zero, Down, Up };

/// Makes the host's own float and double arithmetic round as an instruction asks.
class HostRounding {
 public:
  explicit HostRounding(RoundingMode mode);
  ~HostRounding();
  HostRounding(const HostRounding&) = delete;
  HostRounding& operator=(const HostRounding&) = delete;

 private:
  RoundingMode mode_;
};

double narrowFloatValue(uint64_t bits, Format format);
uint64_t narrowFloatBits(double value, Format format, RoundingMode mode);

/// The number in the lowest element of `bits`.
inline double floatValue(uint64_t bits, Format format) {
  if (format == Format::F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return format == Format::F64 ? std::bit_cast<double>(bits) : narrowFloatValue(bits, format);
}

/// Rounds once; f32 needs a HostRounding for any mode but the nearest. NaN becomes the GPU's canonical one.
inline uint64_t floatBits(double value, Format format, RoundingMode mode = RoundingMode::Nearest) {
  if (format == Format::F32) return value != value ? 0x7FFFFFFF : std::bit_cast<uint32_t>(static_cast<float>(value));
  return format == Format::F64 ? std::bit_cast<uint64_t>(value) : narrowFloatBits(value, format, mode);
}

/// Replaces a subnormal in the lowest element with a zero of its sign.
uint64_t flushed(uint64_t bits, Format format);
/// Clamps to [0, 1], as .sat does.
double saturated(double value);
/// These ignore one NaN, and put -0 below +0.
double floatMin(double a, double b);
double floatMax(double a, double b);

}  // namespace tilework::sim
