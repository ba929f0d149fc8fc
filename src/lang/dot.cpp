#include "lang/dot.h"

#include <algorithm>

#include "lang/convert.h"
#include "lang/gather.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

constexpr int kMaxBatch = 256;

ir::Shape productShape(const Tile& left, const Tile& right) {
  const int rank = left.rank();
  const bool fits = rank >= 2 && right.rank() == rank && left.shape[rank - 1] == right.shape[rank - 2] &&
                    std::equal(left.shape.begin(), left.shape.end() - 2, right.shape.begin());
  if (!fits) {
    userError("shape-mismatch", "dot multiplies [..., M, K] by [..., K, N], not {} by {}", toString(left.shape),
              toString(right.shape));
  }
  std::vector<int64_t> extents(left.shape.begin(), left.shape.end());
  extents.back() = right.shape.back();
  return checkedShape(extents);
}

DType productType(DType left, DType right, const DotOptions& options) {
  if (left != right && !(left.isFloat8() && right.isFloat8())) {
    userError("type-mismatch", "dot needs operands of one type, not {} and {}; convert one with .to()", left.name(),
              right.name());
  }
  if (left == DType::Int8) return DType::Int32;
  if (!left.isFloat()) userError("type-mismatch", "dot takes floats or int8, not {}", left.name());
  const DType asked = options.resultType.value_or(options.accumulator ? options.accumulator->dtype : DType::Float32);
  if (left == DType::Float64) return left;
  if (asked != DType::BFloat16 && (left == DType::Float32 || left == DType::BFloat16)) return DType::Float32;
  if (asked != DType::Float32 && asked != DType::Float16) {
    userError("type-mismatch", "dot cannot accumulate in {}; use fp32 and convert the result", asked.name());
  }
  return asked;
}

/// The even and the odd matrices of a [batch, rows, columns] tile.
std::pair<Tile, Tile> halve(ir::Builder& b, const Tile& batch) {
  const ir::Shape& shape = batch.shape;
  const int half = (shape[0] + 1) / 2;
  const Tile even = slice(b, batch, 0, 0, int64_t{2} * half);
  return split(b, permute(b, reshape(b, even, {half, 2, shape[1], shape[2]}), {0, 2, 3, 1}));
}

Tile multiplyBatch(ir::Builder& b, const Tile& left, const Tile& right, const Tile& sum, const ir::Attributes& attrs);

/// Takes operands of any rank, by giving them exactly one batch axis or none.
Tile multiply(ir::Builder& b, const Tile& left, const Tile& right, const Tile& sum, const ir::Attributes& attrs) {
  const auto regroup = [&](const Tile& tile) {
    ir::Shape shape(tile.shape.end() - 2, tile.shape.end());
    const auto count = static_cast<int>(tile.size() / ir::elementCount(shape));
    if (count > 1) shape.insert(shape.begin(), count);
    return reshape(b, tile, shape);
  };
  const Tile x = regroup(left);
  const Tile y = regroup(right);
  const Tile z = regroup(sum);
  if (z.rank() == 3) return reshape(b, multiplyBatch(b, x, y, z, attrs), sum.shape);
  return reshape(b, z.with(b.emit(ir::Opcode::Dot, z.type(), {x.id, y.id, z.id}, attrs)), sum.shape);
}

Tile multiplyBatch(ir::Builder& b, const Tile& left, const Tile& right, const Tile& sum, const ir::Attributes& attrs) {
  if (sum.shape[0] > kMaxBatch) {
    fail(ErrorKind::Limit, "tile-too-large", "dot takes a batch of at most {} matrices, not {}", kMaxBatch,
         sum.shape[0]);
  }
  const auto x = halve(b, left);
  const auto y = halve(b, right);
  const auto z = halve(b, sum);
  const Tile even = multiply(b, x.first, y.first, z.first, attrs);
  const Tile odd = multiply(b, x.second, y.second, z.second, attrs);
  const Tile both = permute(b, stack(b, even, odd), {0, 3, 1, 2});
  return slice(b, reshape(b, both, {2 * both.shape[0], sum.shape[1], sum.shape[2]}), 0, 0, sum.shape[0]);
}

}  // namespace

Tile dot(ir::Builder& b, const Tile& left, const Tile& right, const DotOptions& options) {
  if ((left.dtype.isEmulated() && right.dtype.isFloat8()) || (right.dtype.isEmulated() && left.dtype.isFloat8())) {
    const Tile first = cast(b, left, DType::Float16);
    return dot(b, first, cast(b, right, DType::Float16), options);
  }
  const Tile product{{}, productType(left.dtype, right.dtype, options), productShape(left, right)};
  const Tile sum = options.accumulator ? *options.accumulator : zeros(b, product.dtype, product.shape);
  if (!sum.hasTypeOf(product)) {
    userError(sum.shape == product.shape ? "type-mismatch" : "shape-mismatch",
              "this dot gives {}, but its accumulator is {}", typeName(product), typeName(sum));
  }
  const ir::DotPrecision precision = left.dtype == DType::Float32 ? options.precision : ir::DotPrecision::Ieee;
  return multiply(b, left, right, sum, ir::attributes(precision, left.dtype.isFloat8() ? options.impreciseTerms : -1));
}

}  // namespace tilework::lang
