#include "lang/gather.h"

#include "lang/arithmetic.h"
#include "lang/convert.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

using ir::Opcode;

Tile gatherWithin(ir::Builder& b, const Tile& tile, const Tile& positions, int axis) {
  std::vector<int64_t> extents(tile.shape.begin(), tile.shape.end());
  extents[axis] = positions.shape[axis];
  const ir::Shape shape = checkedShape(extents);
  const ir::Value places = broadcastTo(b, positions, shape).id;
  return {b.emit(Opcode::Gather, {tile.dtype.scalar(), shape}, {tile.id, places}, {axis}), tile.dtype, shape};
}

Tile clamped(ir::Builder& b, const Tile& positions, int extent) {
  if (!positions.dtype.isInt()) userError("type-mismatch", "positions are integers, not {}", positions.dtype.name());
  const Tile wide = cast(b, positions, positions.dtype.bits() > 32 ? DType::Int64 : DType::Int32);
  return cast(b, wide.with(b.withConstant(Opcode::MinU, wide.id, extent - 1)), DType::Int32);
}

Tile alongAxis(ir::Builder& b, const Tile& line, int axis, int rank) {
  ir::Shape shape(rank, 1);
  shape[axis] = static_cast<int>(line.size());
  return reshape(b, line, shape);
}

}  // namespace

Tile gather(ir::Builder& b, const Tile& tile, const Tile& positions, int64_t axis) {
  const int along = checkedAxis(axis, tile.rank());
  if (positions.rank() != tile.rank()) {
    userError("shape-mismatch", "gathering from {} needs positions of rank {}, not {}", typeName(tile), tile.rank(),
              typeName(positions));
  }
  return gatherWithin(b, tile, clamped(b, positions, tile.shape[along]), along);
}

Tile slice(ir::Builder& b, const Tile& tile, int axis, int64_t start, int64_t count, int64_t step) {
  const int extent = tile.shape[axis];
  if (start == 0 && count == extent && step == 1) return tile;
  Tile line = binary(b, BinaryOp::Add, binary(b, BinaryOp::Mul, arange(b, 0, count), step), start);
  if (start + (count - 1) * step >= extent) line = clamped(b, line, extent);
  return gatherWithin(b, tile, alongAxis(b, line, axis, tile.rank()), axis);
}

Tile pick(ir::Builder& b, const Tile& tile, int axis, const Tile& position) {
  ir::Shape rest = tile.shape;
  rest.erase(rest.begin() + axis);
  if (tile.shape[axis] == 1) return reshape(b, tile, rest);
  return reshape(b, gather(b, tile, alongAxis(b, position, axis, tile.rank()), axis), rest);
}

std::vector<Tile> deal(ir::Builder& b, const Tile& tile, int count) {
  const int size = static_cast<int>(tile.size());
  const int rounds = (size + count - 1) / count;
  const Tile flat = slice(b, reshape(b, tile, {size}), 0, 0, int64_t{rounds} * count);
  if (count == 1) return {flat};
  const auto [even, odd] = split(b, reshape(b, flat, {rounds * count / 2, 2}));
  const std::vector<Tile> evens = deal(b, even, count / 2);
  const std::vector<Tile> odds = deal(b, odd, count / 2);
  std::vector<Tile> hands;
  for (size_t i = 0; i < evens.size(); ++i) hands.insert(hands.end(), {evens[i], odds[i]});
  return hands;
}

Tile collect(ir::Builder& b, const std::vector<Tile>& hands, const ir::Shape& shape) {
  std::vector<Tile> merged = hands;
  while (merged.size() > 1) {
    const size_t half = merged.size() / 2;
    for (size_t i = 0; i < half; ++i) {
      const Tile pairs = stack(b, merged[i], merged[i + half]);
      merged[i] = reshape(b, pairs, {static_cast<int>(pairs.size())});
    }
    merged.resize(half);
  }
  return reshape(b, slice(b, merged[0], 0, 0, ir::elementCount(shape)), shape);
}

}  // namespace tilework::lang
