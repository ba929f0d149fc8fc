#include "lang/convert.h"

#include "lang/float8.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

using ir::Opcode;

Tile converted(ir::Builder& b, Opcode code, const Tile& tile, DType to) {
  return {b.cast(code, tile.id, to.scalar()), to, tile.shape};
}

Tile castPointer(ir::Builder& b, const Tile& tile, DType to) {
  if (tile.dtype.isFloat() || to.isFloat()) {
    userError("invalid-cast", "cannot convert {} to {}", tile.dtype.name(), to.name());
  }
  if (!tile.dtype.isPointer()) return converted(b, Opcode::Bitcast, cast(b, tile, DType::Int64), to);
  if (to.isPointer()) return {tile.id, to, tile.shape};
  return cast(b, converted(b, Opcode::Bitcast, tile, DType::UInt64), to);
}

DType promoteIntegers(DType left, DType right) {
  if (left.bits() != right.bits()) return left.bits() > right.bits() ? left : right;
  return left.isUnsigned() ? left : right;
}

DType dtypeOf(const Operand& operand) {
  const Tile* tile = std::get_if<Tile>(&operand);
  return tile != nullptr ? tile->dtype : std::get<Literal>(operand).dtype();
}

/// The type with which `operand` enters promotion.
DType dtypeBeside(const Operand& operand, const Operand& other) {
  const Literal* literal = std::get_if<Literal>(&operand);
  const Tile* tile = std::get_if<Tile>(&other);
  const bool adopts = literal != nullptr && tile != nullptr && literal->kind <= kindOf(tile->dtype);
  return adopts ? tile->dtype : dtypeOf(operand);
}

Tile inType(ir::Builder& b, const Operand& operand, DType dtype) {
  const Literal* literal = std::get_if<Literal>(&operand);
  if (literal == nullptr) return cast(b, std::get<Tile>(operand), dtype);
  if (dtype.isInt() && !literal->fits(dtype)) {
    userError("literal-out-of-range",
              "{} does not fit in {}, the type of this operation; convert the other operand first",
              toString(literal->integer), dtype.name());
  }
  return constant(b, *literal, dtype);
}

}  // namespace

Tile cast(ir::Builder& b, const Tile& tile, DType to, std::optional<Rounding> rounding) {
  const DType from = tile.dtype;
  if (from == to) return tile;
  if (rounding && !(from.isFloat() && to.isFloat() && to.bits() < from.bits())) {
    userError("invalid-cast", "a rounding mode applies only to narrowing a float, not to converting {} to {}",
              from.name(), to.name());
  }
  if (from.isPointer() || to.isPointer()) return castPointer(b, tile, to);
  if (from.isEmulated()) return cast(b, widenEmulated(b, tile), to);
  if (to.isEmulated()) {
    const Tile single = cast(b, tile, DType::Float32, from == DType::Float64 ? rounding : std::nullopt);
    return narrowToEmulated(b, single, to, rounding.value_or(Rounding::NearestEven));
  }
  if (from.isFloat() && to.isFloat()) {
    const ir::Attributes mode = ir::attributes(rounding.value_or(Rounding::NearestEven));
    return {b.emit(Opcode::FCast, {to.scalar(), tile.shape}, {tile.id}, mode), to, tile.shape};
  }
  // No machine converts between integers and these floats. Going through fp32 rounds no differently.
  if ((from.isFloat() && from.bits() < 32) || to.isFloat8()) return cast(b, cast(b, tile, DType::Float32), to);
  if (to.isBool()) return {b.compare(ir::Predicate::Ne, tile.id, b.constant(tile.type(), 0)), to, tile.shape};
  if (from.isFloat()) return converted(b, to.isSigned() ? Opcode::FToS : Opcode::FToU, tile, to);
  if (to.isFloat()) {
    if (from.isBool()) return cast(b, cast(b, tile, DType::UInt32), to);
    return converted(b, from.isSigned() ? Opcode::SToF : Opcode::UToF, tile, to);
  }
  const Opcode extend = from.isSigned() ? Opcode::SExt : Opcode::ZExt;
  return converted(b, to.bits() < from.bits() ? Opcode::Trunc : extend, tile, to);
}

Tile bitcast(ir::Builder& b, const Tile& tile, DType to) {
  if (tile.dtype.isPointer() || to.isPointer()) return cast(b, tile, to);
  if (tile.dtype.bits() != to.bits()) {
    userError("invalid-cast", "cannot reinterpret the {} bits of {} as the {} bits of {}", tile.dtype.bits(),
              tile.dtype.name(), to.bits(), to.name());
  }
  return converted(b, Opcode::Bitcast, tile, to);
}

DType promote(DType left, DType right, Promotion rule) {
  const auto either = [&](DType dtype) { return left == dtype || right == dtype; };
  const bool divides = rule == Promotion::Division;
  if (left.isPointer() || right.isPointer()) {
    userError("type-mismatch", "this operation takes numbers, not {} and {}", left.name(), right.name());
  }
  if (either(DType::Float64)) return DType::Float64;
  if (either(DType::Float32)) return DType::Float32;
  if (either(DType::Float16)) return divides ? DType::Float32 : DType::Float16;
  if (either(DType::BFloat16)) return divides || left != right ? DType::Float32 : DType::BFloat16;
  if (left.isFloat8() && right.isFloat8()) return left == right ? left : DType::Float16;
  if (left.isFloat8() || right.isFloat8()) {
    userError("type-mismatch", "{} and {} have no common type; convert one with .to()", left.name(), right.name());
  }
  if (divides && left.isSigned() != right.isSigned()) {
    userError("mixed-signedness", "cannot divide {} by {}, as only one is signed; convert one with .to()", left.name(),
              right.name());
  }
  return promoteIntegers(left, right);
}

std::pair<Tile, Tile> unify(ir::Builder& b, const Operand& left, const Operand& right, Promotion rule) {
  const DType dtype = promote(dtypeBeside(left, right), dtypeBeside(right, left), rule);
  const Tile first = inType(b, left, dtype);
  return broadcast(b, first, inType(b, right, dtype));
}

}  // namespace tilework::lang
