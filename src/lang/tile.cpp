#include "lang/tile.h"

#include <cmath>
#include <limits>

#include "ir/scalar.h"
#include "lang/float8.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

uint64_t bitsIn(DType dtype, const Literal& value) {
  if (dtype.isFloat()) return ir::encodeFloat(dtype.scalar(), value.toDouble());
  if (dtype.isBool()) return value.toDouble() != 0 ? 1 : 0;
  if (value.kind != NumberKind::Float) return static_cast<uint64_t>(value.integer);
  const ir::ScalarOp truncate{dtype.isSigned() ? ir::Opcode::FToS : ir::Opcode::FToU, dtype.scalar(), ir::Scalar::F64,
                              0};
  return truncate(ir::encodeFloat(ir::Scalar::F64, value.real));
}

}  // namespace

std::string toString(Integer value) { return strf("{}", value); }

std::string toString(const ir::Shape& shape) { return strf("[{}]", tilework::join(shape, ", ")); }

std::string typeName(const Tile& tile) { return tile.dtype.name() + (tile.shape.empty() ? "" : toString(tile.shape)); }

NumberKind kindOf(DType dtype) {
  if (dtype.isBool()) return NumberKind::Bool;
  return dtype.isFloat() ? NumberKind::Float : NumberKind::Int;
}

DType Literal::dtype() const {
  if (kind == NumberKind::Bool) return DType::Int1;
  if (kind == NumberKind::Float) {
    const double size = std::fabs(real);
    const bool isNormal = size >= std::numeric_limits<float>::min() && size <= std::numeric_limits<float>::max();
    return isNormal || size == 0 || !std::isfinite(size) ? DType::Float32 : DType::Float64;
  }
  for (const DType candidate : {DType::Int32, DType::UInt32, DType::Int64, DType::UInt64}) {
    if (fits(candidate)) return candidate;
  }
  userError("literal-out-of-range", "{} does not fit in 64 bits", toString(integer));
}

bool Literal::fits(DType integerType) const {
  const Integer limit = Integer{1} << (integerType.bits() - (integerType.isSigned() ? 1 : 0));
  return integer < limit && integer >= (integerType.isSigned() ? -limit : 0);
}

Tile constant(ir::Builder& b, const Literal& value, DType dtype, const ir::Shape& shape) {
  if (dtype.isEmulated()) return narrowToEmulated(b, constant(b, value, DType::Float32, shape), dtype);
  return {b.constant({dtype.scalar(), shape}, bitsIn(dtype, value)), dtype, shape};
}

Tile zeros(ir::Builder& b, DType dtype, const ir::Shape& shape) { return constant(b, 0, dtype, shape); }

Tile toTile(ir::Builder& b, const Operand& operand) {
  if (const Literal* literal = std::get_if<Literal>(&operand)) return constant(b, *literal, literal->dtype());
  return std::get<Tile>(operand);
}

}  // namespace tilework::lang
