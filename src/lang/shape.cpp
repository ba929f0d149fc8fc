#include "lang/shape.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "lang/convert.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

using ir::Opcode;

constexpr size_t kMaxRank = 32;

ir::Shape checkedSize(const ir::Shape& shape) { return checkedShape({shape.begin(), shape.end()}); }

ir::Shape paddedTo(size_t rank, ir::Shape shape) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

}  // namespace

ir::Shape checkedShape(const std::vector<int64_t>& extents) {
  if (extents.size() > kMaxRank) fail(ErrorKind::Limit, "tile-too-large", "a tile has at most {} axes", kMaxRank);
  int64_t size = 1;
  for (const int64_t extent : extents) {
    if (extent <= 0) userError("invalid-argument", "a tile's extent must be positive, not {}", extent);
    if (extent > kMaxTileSize / size) {
      fail(ErrorKind::Limit, "tile-too-large", "a tile of shape [{}] has more than {} elements", join(extents, ", "),
           kMaxTileSize);
    }
    size *= extent;
  }
  return {extents.begin(), extents.end()};
}

int checkedAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) userError("invalid-axis", "a tile of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Tile arange(ir::Builder& b, int64_t start, int64_t end) {
  if (end <= start) userError("invalid-argument", "arange from {} to {} would be empty", start, end);
  if (!Literal(start).fits(DType::Int32) || !Literal(end - 1).fits(DType::Int32)) {
    userError("literal-out-of-range", "arange from {} to {} does not fit in int32", start, end);
  }
  const ir::Shape shape = checkedShape({end - start});
  const ir::Value iota = b.emit(Opcode::Iota, {ir::Scalar::I32, shape}, {});
  return {start == 0 ? iota : b.withConstant(Opcode::Add, iota, start), DType::Int32, shape};
}

Tile full(ir::Builder& b, const ir::Shape& shape, const Operand& value, DType dtype) {
  if (const Literal* literal = std::get_if<Literal>(&value)) return constant(b, *literal, dtype, shape);
  const Tile& tile = std::get<Tile>(value);
  if (tile.size() != 1) userError("shape-mismatch", "a tile is filled with a scalar, not with {}", typeName(tile));
  return broadcastTo(b, cast(b, reshape(b, tile, {}), dtype), shape);
}

ir::Shape commonShape(const ir::Shape& left, const ir::Shape& right) {
  if (left == right || right.empty()) return left;
  if (left.empty()) return right;
  const size_t rank = std::max(left.size(), right.size());
  ir::Shape common = paddedTo(rank, left);
  const ir::Shape other = paddedTo(rank, right);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (common[axis] != other[axis] && common[axis] != 1 && other[axis] != 1) {
      userError("shape-mismatch", "shapes {} and {} do not broadcast together", toString(left), toString(right));
    }
    common[axis] = std::max(common[axis], other[axis]);
  }
  return checkedSize(common);
}

Tile broadcastTo(ir::Builder& b, const Tile& tile, const ir::Shape& shape) {
  if (tile.shape == shape) return tile;
  if (commonShape(tile.shape, shape) != shape) {
    userError("shape-mismatch", "shape {} does not broadcast to {}", toString(tile.shape), toString(shape));
  }
  const ir::Value padded = tile.shape.empty() ? tile.id : b.reshape(tile.id, paddedTo(shape.size(), tile.shape));
  return {b.broadcast(padded, shape), tile.dtype, shape};
}

std::pair<Tile, Tile> broadcast(ir::Builder& b, const Tile& left, const Tile& right) {
  const ir::Shape shape = commonShape(left.shape, right.shape);
  return {broadcastTo(b, left, shape), broadcastTo(b, right, shape)};
}

Tile reshape(ir::Builder& b, const Tile& tile, const ir::Shape& shape) {
  if (tile.size() != ir::elementCount(shape)) {
    userError("shape-mismatch", "cannot reshape the {} elements of {} to {}", tile.size(), toString(tile.shape),
              toString(shape));
  }
  return {b.reshape(tile.id, shape), tile.dtype, shape};
}

Tile expandDims(ir::Builder& b, const Tile& tile, const std::vector<int64_t>& axes) {
  ir::Shape shape(tile.shape.size() + axes.size(), 0);
  for (const int64_t axis : axes) {
    int& extent = shape[checkedAxis(axis, static_cast<int>(shape.size()))];
    if (extent != 0) userError("invalid-axis", "axis {} is named twice", axis);
    extent = 1;
  }
  auto next = tile.shape.begin();
  for (int& extent : shape) {
    if (extent == 0) extent = *next++;
  }
  return reshape(b, tile, checkedSize(shape));
}

Tile permute(ir::Builder& b, const Tile& tile, const std::vector<int64_t>& order) {
  ir::Attributes axes;
  ir::Shape shape;
  for (const int64_t axis : order) {
    axes.push_back(checkedAxis(axis, tile.rank()));
    shape.push_back(tile.shape[axes.back()]);
  }
  ir::Attributes identity(tile.rank());
  std::iota(identity.begin(), identity.end(), 0);
  if (!std::is_permutation(axes.begin(), axes.end(), identity.begin(), identity.end())) {
    userError("invalid-axis", "({}) must name each axis of {} once", join(order, ", "), typeName(tile));
  }
  if (axes == identity) return tile;
  return {b.emit(Opcode::Transpose, {tile.dtype.scalar(), shape}, {tile.id}, axes), tile.dtype, shape};
}

Tile transpose(ir::Builder& b, const Tile& tile) {
  if (tile.rank() < 2) userError("invalid-axis", "transposing needs two axes, but this is {}", typeName(tile));
  std::vector<int64_t> order(tile.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[tile.rank() - 2], order.back());
  return permute(b, tile, order);
}

Tile stack(ir::Builder& b, const Tile& first, const Tile& second) {
  if (first.dtype != second.dtype) {
    userError("type-mismatch", "cannot join {} with {}", first.dtype.name(), second.dtype.name());
  }
  const auto [left, right] = broadcast(b, first, second);
  ir::Shape shape = left.shape;
  shape.push_back(2);
  return {b.emit(Opcode::Join, {left.dtype.scalar(), checkedSize(shape)}, {left.id, right.id}), left.dtype, shape};
}

std::pair<Tile, Tile> split(ir::Builder& b, const Tile& tile) {
  if (tile.shape.empty() || tile.shape.back() != 2) {
    userError("shape-mismatch", "split needs a last axis of extent 2, but this is {}", typeName(tile));
  }
  const Tile half{{}, tile.dtype, {tile.shape.begin(), tile.shape.end() - 1}};
  const ir::Values& halves = b.fn[b.create(Opcode::Split, {tile.id}, {half.type(), half.type()})].results;
  return {half.with(halves[0]), half.with(halves[1])};
}

Tile hint(ir::Builder& b, const Tile& tile, Promise promise, const std::vector<int64_t>& amounts) {
  if (amounts.size() != std::max<size_t>(1, tile.shape.size())) {
    userError("invalid-argument", "a hint on {} needs one number for each axis, not {}", typeName(tile),
              amounts.size());
  }
  ir::Value value = tile.id;
  for (size_t axis = 0; axis < amounts.size(); ++axis) {
    if (amounts[axis] < 0) userError("invalid-argument", "a hint cannot be negative, but is {}", amounts[axis]);
    // Only the power of two in an amount is of use to the compiler.
    int64_t amount = std::min(amounts[axis] & -amounts[axis], int64_t{1} << 30);
    if (promise != Promise::Divisor) amount = std::min<int64_t>(amount, tile.shape.empty() ? 1 : tile.shape[axis]);
    if (amount <= 1 || tile.dtype.isFloat()) continue;
    ir::Attributes attrs = ir::attributes(axis, 1, 1, 1);
    attrs[1 + static_cast<int>(promise)] = amount;
    value = b.apply(Opcode::Hint, {value}, attrs);
  }
  return tile.with(value);
}

}  // namespace tilework::lang
