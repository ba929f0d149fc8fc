#include "lang/float8.h"

#include <cmath>

#include "ir/expression.h"

namespace tilework::lang {
namespace {

using ir::Expression;
using ir::Opcode;
using ir::Scalar;

constexpr int kSign = 0x80;

struct Format {
  int mantissaBits;
  int bias;
  double largest;
  bool hasNan;

  int shift() const { return 23 - mantissaBits; }
  int rebias() const { return (127 - bias) << 23; }
  double smallest() const { return std::ldexp(1, 1 - bias - mantissaBits); }
};

Format formatOf(DType dtype) {
  if (dtype == DType::Float8E4Bias15) return {3, 15, 1.75, false};
  return dtype == DType::Float8E4Bias8 ? Format{3, 8, 240, true} : Format{2, 16, 57344, true};
}

}  // namespace

Tile widenEmulated(ir::Builder& b, const Tile& tile) {
  const Format format = formatOf(tile.dtype);
  const Expression byte = Expression(b, tile.id).cast(Opcode::ZExt, Scalar::I32);
  const Expression magnitude = byte & (kSign - 1);
  const Expression normal = (magnitude << format.shift()) + format.rebias();
  const Expression subnormal = (magnitude.cast(Opcode::SToF, Scalar::F32) * format.smallest()).bits();
  const Expression positive = subnormal.where(magnitude < (1 << format.mantissaBits), normal);
  const Expression value = (positive | ((byte & kSign) << 24)).as(Scalar::F32);
  return {format.hasNan ? value.where(byte.differs(kSign), NAN) : value, DType::Float32, tile.shape};
}

Tile narrowToEmulated(ir::Builder& b, const Tile& tile, DType to, Rounding rounding) {
  const Format format = formatOf(to);
  const Expression value(b, tile.id);
  const Expression magnitude = value.apply(Opcode::FAbs).apply(Opcode::FMin, format.largest, {0});
  Expression normal = magnitude.bits() - format.rebias();
  Expression steps = magnitude * (1 / format.smallest());
  if (rounding == Rounding::NearestEven) {
    normal = normal + (((normal >> format.shift()) & 1) + ((1 << (format.shift() - 1)) - 1));
    steps = steps + 0x1p23 - 0x1p23;
  }
  normal = normal >> format.shift();
  const Expression isSubnormal = magnitude < std::ldexp(1, 1 - format.bias);
  const Expression positive = steps.cast(Opcode::FToS, Scalar::I32).where(isSubnormal, normal);
  Expression byte = positive | ((value.bits() >> 24) & kSign);
  if (format.hasNan) {
    byte = byte.where(positive.differs(0), 0);
    byte = byte.where(value.equals(value), kSign);
  }
  return {byte.cast(Opcode::Trunc, Scalar::I8), to, tile.shape};
}

}  // namespace tilework::lang
