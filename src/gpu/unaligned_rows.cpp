#include "gpu/unaligned_rows.h"

#include <algorithm>

#include "gpu/access_layout.h"

namespace tilework::gpu {

using namespace ir;
using analysis::Bound;

std::optional<UnalignedRows> UnalignedRows::find(const Function& fn, const analysis::Alignments& alignments,
                                                 TensorAccesses& accesses, const Op& load, const Panels& tile) {
  constexpr int kNarrowestCopy = 4;
  if (tile.shape.size() != 2 || tile.rowBytes() < kVectorBytes || fn.constantBits(load.operands[2]) != 0U ||
      AccessPattern(fn, alignments, load).width() * tile.elementBytes >= kNarrowestCopy)
    return std::nullopt;
  std::string whyNot;
  auto access = accesses.maskedViewOf(load, whyNot);
  const auto cutsStart = [&](const Bound& bound) { return bound.axis == tile.innerAxis && !bound.isUpper; };
  if (!access || access->view.offset.strides[tile.innerAxis] != tile.elementBytes ||
      !access->view.offset.unwrapped.empty() || std::ranges::any_of(access->box.bounds, cutsStart))
    return std::nullopt;
  UnalignedRows rows;
  rows.access_ = std::move(*access);
  rows.tile_ = tile;
  rows.element_ = fn.element(load.result());
  return rows;
}

Panels UnalignedRows::overflow() const {
  Panels panels = tile_;
  panels.shape[tile_.innerAxis] = kVectorBytes / tile_.elementBytes;
  return panels;
}

UnalignedRows::Scalars UnalignedRows::emitScalars(Builder& b, const TensorAccess::Rename& rename) const {
  const auto& [base, offset] = access_.view;
  Scalars scalars{offset.origin.emit(b, Scalar::I64, rename),
                  offset.strides[1 - tile_.innerAxis].emit(b, Scalar::I64, rename)};
  scalars.lowAddress = b.resize(b.add(b.cast(Opcode::Bitcast, rename(base), Scalar::I64), scalars.origin), Scalar::I32);
  scalars.lowStride = b.resize(scalars.stride, Scalar::I32);
  const Value valid = emitValidCount(b, access_.box, tile_.innerAxis, tile_.shape[tile_.innerAxis], rename);
  scalars.validBytes = b.withConstant(Opcode::Mul, valid, tile_.elementBytes);
  return scalars;
}

void UnalignedRows::emitCopies(Builder& b, const TensorAccess::Rename& rename, Value use, int buffer) const {
  const int inner = tile_.innerAxis;
  const int perVector = kVectorBytes / tile_.elementBytes;
  const auto indices = [&](int axis, int extent) {
    Shape shape{1, 1};
    shape[axis] = extent;
    return b.reshape(b.emit(Opcode::Iota, {Scalar::I32, Shape{extent}}, {}), shape);
  };
  const Scalars scalars = emitScalars(b, rename);
  const Value rows = indices(1 - inner, tile_.rows());
  const auto forRows = [&](Value scalar) { return b.splat(scalar, b.fn.shape(rows)); };
  // Rows this far apart are misaligned alike, so a thread needs few of these values.
  const Value phases = b.mul(b.withConstant(Opcode::And, rows, perVector - 1), forRows(scalars.lowStride));
  const Value skipped = b.withConstant(Opcode::And, b.add(phases, forRows(scalars.lowAddress)), kVectorBytes - 1);
  const Value firsts = b.addPtr(forRows(b.addPtr(rename(access_.view.base), scalars.origin, 1)),
                                b.sub(b.constant(b.fn.type(rows), 0), skipped), 1);
  const Value unhinted = b.addPtr(firsts, b.mul(b.resize(rows, Scalar::I64), forRows(scalars.stride)), 1);
  const Value starts = b.apply(Opcode::Hint, {unhinted}, {inner, kVectorBytes, 1, 1});

  const Value isEmpty = b.compare(Predicate::Eq, scalars.validBytes, b.i32(0));
  Value validRows = emitValidCount(b, access_.box, 1 - inner, tile_.rows(), rename);
  validRows = b.select(isEmpty, b.i32(0), validRows);
  Value isWanted = b.compare(Predicate::Lt, rows, forRows(validRows));
  for (const Bound& bound : access_.box.bounds) {
    if (bound.isUpper) continue;
    const Value first = forRows(bound.limit.emit(b, Scalar::I64, rename));
    isWanted = b.apply(Opcode::And, {isWanted, b.compare(Predicate::Ge, b.resize(rows, Scalar::I64), first)});
  }
  const Value ends = b.add(skipped, forRows(scalars.validBytes));

  const auto copy = [&](const Shape& shape, int firstColumn, int into) {
    const Value columns = b.withConstant(Opcode::Add, indices(inner, shape[inner]), firstColumn);
    const Value vectors = b.withConstant(Opcode::ShrU, columns, log2Of(perVector));
    const Value bytes = b.broadcast(b.withConstant(Opcode::Mul, vectors, kVectorBytes), shape);
    const Value mask =
        b.apply(Opcode::And, {b.broadcast(isWanted, shape), b.compare(Predicate::Lt, bytes, b.broadcast(ends, shape))});
    const Value pointers = b.addPtr(b.broadcast(starts, shape), b.broadcast(columns, shape), tile_.elementBytes);
    b.create(Opcode::CopyIn, {pointers, mask, b.constant({element_, shape}, 0), use}, {}, {into});
  };
  copy(tile_.shape, 0, buffer);
  copy(overflow().shape, tile_.shape[inner], buffer + 1);
}

void UnalignedRows::emitRealign(Builder& b, const TensorAccess::Rename& rename, Value use, int buffer) const {
  const Scalars scalars = emitScalars(b, rename);
  b.create(Opcode::Realign, {scalars.lowAddress, scalars.lowStride, scalars.validBytes, use}, {}, {buffer});
}

}  // namespace tilework::gpu
