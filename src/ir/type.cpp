#include "ir/type.h"

#include <array>

#include "support/error.h"

namespace tilework::ir {

Scalar intOfBits(int bits) {
  for (const Scalar scalar : {Scalar::I1, Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64}) {
    if (bitsOf(scalar) == bits) return scalar;
  }
  internalError("no integer type has {} bits", bits);
}

std::string_view nameOf(Scalar scalar) {
  static constexpr std::array<std::string_view, 12> kNames{"i1",     "i8",  "i16",  "i32", "i64", "f8e4m3",
                                                           "f8e5m2", "f16", "bf16", "f32", "f64", "ptr"};
  return kNames[static_cast<size_t>(scalar)];
}

int64_t elementCount(const Shape& shape) {
  int64_t count = 1;
  for (const int extent : shape) count *= extent;
  return count;
}

std::string toString(const Type& type) {
  return type.isTile() ? strf("{}[{}]", nameOf(type.element), join(type.shape, ","))
                       : std::string(nameOf(type.element));
}

}  // namespace tilework::ir
