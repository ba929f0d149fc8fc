#include "lang/memory.h"

#include <vector>

#include "ir/expression.h"
#include "lang/arithmetic.h"
#include "lang/convert.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

using ir::AtomicKind;
using ir::Opcode;

/// An access with its operands in one shape, and its values in the type that memory holds.
struct Access {
  Tile pointer;
  Tile mask;
  std::vector<Tile> values;
};

DType pointeeOf(const Tile& pointer) {
  if (!pointer.dtype.isPointer()) {
    userError("type-mismatch", "memory is reached through a pointer, not through {}", typeName(pointer));
  }
  return pointer.dtype.pointee();
}

DType writtenType(const Tile& pointer) {
  if (pointer.dtype.isConst()) userError("const-pointer", "cannot write through a pointer that is declared tl.const");
  return pointeeOf(pointer);
}

Access prepare(ir::Builder& b, const Place& place, const std::vector<Tile>& values) {
  const DType element = pointeeOf(place.pointer);
  const Tile mask = place.mask ? *place.mask : toTile(b, true);
  if (!mask.dtype.isBool()) {
    userError("type-mismatch", "a mask must be int1, as comparisons give, not {}", mask.dtype.name());
  }
  ir::Shape shape = commonShape(place.pointer.shape, mask.shape);
  for (const Tile& value : values) shape = commonShape(shape, value.shape);
  if (place.pointer.shape.empty() && ir::elementCount(shape) > 1) {
    userError("shape-mismatch",
              "the pointer is a scalar, but the mask or value has shape {}; add offsets to the pointer",
              toString(shape));
  }
  Access access{broadcastTo(b, place.pointer, shape), broadcastTo(b, mask, shape)};
  for (const Tile& value : values) {
    access.values.push_back(broadcastTo(b, cast(b, value, element.isBool() ? DType::Int8 : element), shape));
  }
  return access;
}

Tile asInteger(ir::Builder& b, const Tile& tile) { return bitcast(b, tile, DType::integer(tile.dtype.bits(), true)); }

Tile emitAtomic(ir::Builder& b, AtomicKind kind, const Tile& pointer, const Tile& mask, const Tile& value,
                const Ordering& ordering) {
  const ir::Attributes attrs = ir::attributes(kind, ordering.order, ordering.scope);
  return value.with(b.emit(Opcode::Atomic, value.type(), {pointer.id, mask.id, value.id}, attrs));
}

/// Floats with a clear sign bit are ordered like their bits as signed integers, and the others in reverse like
/// their bits as unsigned integers.
Tile floatExtreme(ir::Builder& b, bool isMax, const Access& access, const Ordering& ordering) {
  const Tile bits = asInteger(b, access.values[0]);
  const Tile isNegative = compare(b, ir::Predicate::Lt, bits, zeros(b, bits.dtype));
  const auto update = [&](AtomicKind kind, const Tile& part) {
    return emitAtomic(b, kind, access.pointer, binary(b, BinaryOp::And, access.mask, part), bits, ordering);
  };
  const Tile ifPositive = update(isMax ? AtomicKind::MaxS : AtomicKind::MinS, invert(b, isNegative));
  const Tile ifNegative = update(isMax ? AtomicKind::MinU : AtomicKind::MaxU, isNegative);
  return bitcast(b, where(b, isNegative, ifNegative, ifPositive), access.values[0].dtype);
}

/// No target has these for 16-bit floats, so each element tries to swap its result in until it succeeds.
Tile halfExtreme(ir::Builder& b, Extreme which, const Access& access, const Ordering& ordering) {
  const Tile& value = access.values[0];
  const Tile guess = zeros(b, DType::Int16, value.shape);
  const std::vector<ir::Type> types{guess.type(), access.mask.type()};
  const ir::RegionId test = b.makeRegion(types, [&](const ir::Values& state) {
    return ir::Values{ir::Expression(b, b.reshape(state[1], {static_cast<int>(value.size())})).any()};
  });
  const ir::RegionId attempt = b.makeRegion(types, [&](const ir::Values& state) {
    const Tile best = extreme(b, which, bitcast(b, guess.with(state[0]), value.dtype), value);
    const ir::Values operands{access.pointer.id, state[1], state[0], asInteger(b, cast(b, best, value.dtype)).id};
    const ir::Expression seen(
        b, b.emit(Opcode::AtomicCas, guess.type(), operands, ir::attributes(ordering.order, ordering.scope)));
    return ir::Values{seen.where(state[1], state[0]), seen.differs(state[0]) & state[1]};
  });
  ir::Op& loop = b.fn[b.create(Opcode::While, {guess.id, access.mask.id}, types)];
  loop.regions = {test, attempt};
  return bitcast(b, guess.with(loop.result()), value.dtype);
}

AtomicKind atomicKind(AtomicOp op, bool isSigned) {
  switch (op) {
    case AtomicOp::Add: return AtomicKind::Add;
    case AtomicOp::And: return AtomicKind::And;
    case AtomicOp::Or: return AtomicKind::Or;
    case AtomicOp::Xor: return AtomicKind::Xor;
    case AtomicOp::Min: return isSigned ? AtomicKind::MinS : AtomicKind::MinU;
    case AtomicOp::Max: return isSigned ? AtomicKind::MaxS : AtomicKind::MaxU;
    default: return AtomicKind::Exchange;
  }
}

}  // namespace

Tile load(ir::Builder& b, const Place& place, const std::optional<Tile>& fill, const AccessOptions& options) {
  const DType element = pointeeOf(place.pointer);
  const Access access = prepare(b, place, {fill ? *fill : zeros(b, element)});
  const Tile& other = access.values[0];
  const ir::Value loaded = b.emit(Opcode::Load, other.type(), {access.pointer.id, access.mask.id, other.id},
                                  ir::attributes(options.isVolatile, options.eviction));
  return cast(b, other.with(loaded), element);
}

void store(ir::Builder& b, const Place& place, const Tile& value, const AccessOptions& options) {
  // Converting to bool first keeps every byte of a bool array 0 or 1.
  const Access access = prepare(b, place, {cast(b, value, writtenType(place.pointer))});
  b.create(Opcode::Store, {access.pointer.id, access.mask.id, access.values[0].id}, {},
           ir::attributes(options.eviction));
}

Tile atomic(ir::Builder& b, AtomicOp op, const Place& place, const Tile& value, const Ordering& ordering) {
  const DType element = writtenType(place.pointer);
  const bool addsFloats = op == AtomicOp::Add && element.isFloat();
  const bool ordersFloats = (op == AtomicOp::Min || op == AtomicOp::Max) && element.isFloat();
  if (element.bits() < (addsFloats || ordersFloats ? 16 : 32) || element.isPointer()) {
    userError("type-mismatch", "this atomic takes numbers of 32 or 64 bits{}, not {}",
              op == AtomicOp::Add || op == AtomicOp::Min || op == AtomicOp::Max ? ", fp16 or bf16" : "",
              element.name());
  }
  const Access access = prepare(b, place, {value});
  if (ordersFloats) {
    if (element.bits() > 16) return floatExtreme(b, op == AtomicOp::Max, access, ordering);
    return halfExtreme(b, op == AtomicOp::Max ? Extreme::Max : Extreme::Min, access, ordering);
  }
  if (element.isFloat() && op != AtomicOp::Add && op != AtomicOp::Exchange) {
    userError("type-mismatch", "a bitwise atomic takes integers, not {}", element.name());
  }
  const Tile operand = addsFloats ? access.values[0] : asInteger(b, access.values[0]);
  const AtomicKind kind = atomicKind(op, element.isSigned());
  return bitcast(b, emitAtomic(b, kind, access.pointer, access.mask, operand, ordering), element);
}

Tile compareAndSwap(ir::Builder& b, const Place& place, const Tile& expected, const Tile& desired,
                    const Ordering& ordering) {
  const DType element = writtenType(place.pointer);
  if (element.bits() < 16) userError("type-mismatch", "atomic_cas takes 16, 32 or 64 bits, not {}", element.name());
  const Access access = prepare(b, place, {expected, desired});
  const Tile before = asInteger(b, access.values[0]);
  const Tile after = asInteger(b, access.values[1]);
  const ir::Value old =
      b.emit(Opcode::AtomicCas, before.type(), {access.pointer.id, access.mask.id, before.id, after.id},
             ir::attributes(ordering.order, ordering.scope));
  return bitcast(b, before.with(old), element);
}

}  // namespace tilework::lang
