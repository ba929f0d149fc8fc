// The types of IR values: scalars, and tiles of them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilework::ir {

/// Integers carry no sign: operations do. Pointers carry no pointee: loads and `addptr` do.
enum class Scalar : uint8_t { I1, I8, I16, I32, I64, F8E4M3, F8E5M2, F16, BF16, F32, F64, Ptr };

constexpr bool isInt(Scalar scalar) { return scalar <= Scalar::I64; }
constexpr bool isFloat(Scalar scalar) { return scalar >= Scalar::F8E4M3 && scalar <= Scalar::F64; }
constexpr bool isFloat8(Scalar scalar) { return scalar == Scalar::F8E4M3 || scalar == Scalar::F8E5M2; }

constexpr int bitsOf(Scalar scalar) {
  switch (scalar) {
    case Scalar::I1: return 1;
    case Scalar::I8:
    case Scalar::F8E4M3:
    case Scalar::F8E5M2: return 8;
    case Scalar::I16:
    case Scalar::F16:
    case Scalar::BF16: return 16;
    case Scalar::I32:
    case Scalar::F32: return 32;
    default: return 64;
  }
}

/// The size in memory, where an i1 takes a byte.
constexpr int bytesOf(Scalar scalar) { return (bitsOf(scalar) + 7) / 8; }

/// The low `bitsOf(scalar)` bits of `bits`. Every scalar is held in a uint64_t in this form.
constexpr uint64_t truncateTo(Scalar scalar, uint64_t bits) { return bits & (~uint64_t{0} >> (64 - bitsOf(scalar))); }

constexpr int64_t signExtend(Scalar scalar, uint64_t bits) {
  const int unused = 64 - bitsOf(scalar);
  return static_cast<int64_t>(bits << unused) >> unused;
}

Scalar intOfBits(int bits);
std::string_view nameOf(Scalar scalar);

using Shape = std::vector<int>;

int64_t elementCount(const Shape& shape);

struct Type {
  Scalar element = Scalar::I32;
  Shape shape;  ///< Empty for a scalar. Elements are numbered in row-major order.

  Type() = default;
  Type(Scalar element, Shape shape = {}) : element(element), shape(std::move(shape)) {}

  bool isTile() const { return !shape.empty(); }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return elementCount(shape); }
  Type with(Scalar newElement) const { return {newElement, shape}; }
  bool operator==(const Type&) const = default;
};

/// "f32" or "f32[16,64]".
std::string toString(const Type& type);

}  // namespace tilework::ir
