#include "lang/window.h"

#include <limits>
#include <optional>

#include "lang/arithmetic.h"
#include "lang/convert.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

constexpr int kDescriptorAlignment = 16;
constexpr size_t kMaxDescriptorRank = 5;

std::vector<Tile> perAxis(ir::Builder& b, const char* what, std::vector<Tile> numbers, const Window& window,
                          DType dtype) {
  if (numbers.size() != window.block.size()) {
    userError("shape-mismatch", "a block of shape {} needs {} {}, not {}", toString(window.block), window.block.size(),
              what, numbers.size());
  }
  for (Tile& number : numbers) {
    if (!number.dtype.isInt() || number.size() != 1) {
      userError("type-mismatch", "{} must be integer scalars, not {}", what, typeName(number));
    }
    number = cast(b, reshape(b, number, {}), dtype);
  }
  return numbers;
}

void checkBaseAndBlock(const Window& window) {
  if (!window.base.dtype.isPointer() || !window.base.shape.empty()) {
    userError("type-mismatch", "the base must be a scalar pointer, not {}", typeName(window.base));
  }
  if (window.block.empty()) userError("shape-mismatch", "a block needs at least one axis");
}

Tile alignedCount(ir::Builder& b, const Window& window, const Tile& elements) {
  return hint(b, elements, Promise::Divisor, {kDescriptorAlignment / window.element().bytes()});
}

Place placeAt(ir::Builder& b, const Window& window, const std::vector<Tile>& offsets,
              const std::vector<bool>& isChecked) {
  std::optional<Tile> distance;
  std::optional<Tile> mask;
  const auto accumulate = [&](std::optional<Tile>& total, BinaryOp op, const Tile& term) {
    total = total ? binary(b, op, *total, term) : term;
  };
  for (size_t axis = 0; axis < window.block.size(); ++axis) {
    ir::Shape line(window.block.size(), 1);
    line[axis] = window.block[axis];
    const Tile origin = cast(b, offsets[axis], DType::Int64);
    const Tile index =
        origin.rank() > 0 ? origin : reshape(b, binary(b, BinaryOp::Add, origin, arange(b, 0, line[axis])), line);
    accumulate(distance, BinaryOp::Add, binary(b, BinaryOp::Mul, index, window.strides[axis]));
    if (!isChecked[axis]) continue;
    const Tile afterStart = compare(b, ir::Predicate::Ge, index, zeros(b, DType::Int64));
    const Tile beforeEnd = compare(b, ir::Predicate::Lt, index, window.extents[axis]);
    accumulate(mask, BinaryOp::And, binary(b, BinaryOp::And, afterStart, beforeEnd));
  }
  return {binary(b, BinaryOp::Add, window.base, distance.value()), mask};
}

}  // namespace

Window makeDescriptor(ir::Builder& b, Window parts) {
  checkBaseAndBlock(parts);
  if (parts.block.size() > kMaxDescriptorRank) {
    userError("shape-mismatch", "a descriptor has at most {} axes, not {}", kMaxDescriptorRank, parts.block.size());
  }
  const std::optional<int64_t> last = parts.strides.empty() ? std::nullopt : b.fn.constantInt(parts.strides.back().id);
  if (last && *last != 1) userError("invalid-argument", "a descriptor's last stride must be 1, not {}", *last);
  parts.extents = perAxis(b, "extents", parts.extents, parts, DType::Int32);
  parts.strides = perAxis(b, "strides", parts.strides, parts, DType::Int64);
  parts.strides.back() = constant(b, 1, DType::Int64);
  return parts;
}

Window promiseAlignment(ir::Builder& b, Window descriptor) {
  descriptor.base = hint(b, descriptor.base, Promise::Divisor, {kDescriptorAlignment});
  for (size_t axis = 0; axis + 1 < descriptor.strides.size(); ++axis) {
    descriptor.strides[axis] = alignedCount(b, descriptor, descriptor.strides[axis]);
  }
  return descriptor;
}

Window makeBlockPointer(ir::Builder& b, Window parts) {
  checkBaseAndBlock(parts);
  parts.extents = perAxis(b, "extents", parts.extents, parts, DType::Int64);
  parts.strides = perAxis(b, "strides", parts.strides, parts, DType::Int64);
  parts.offsets = perAxis(b, "offsets", parts.offsets, parts, DType::Int32);
  return parts;
}

Window advance(ir::Builder& b, Window blockPointer, const std::vector<Tile>& distances) {
  const std::vector<Tile> steps = perAxis(b, "offsets", distances, blockPointer, DType::Int32);
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    blockPointer.offsets[axis] = binary(b, BinaryOp::Add, blockPointer.offsets[axis], steps[axis]);
  }
  return blockPointer;
}

Place placeOfBlock(ir::Builder& b, const Window& descriptor, const std::vector<Tile>& offsets) {
  std::vector<Tile> origin = perAxis(b, "offsets", offsets, descriptor, DType::Int32);
  origin.back() = alignedCount(b, descriptor, origin.back());
  return placeAt(b, descriptor, origin, std::vector<bool>(origin.size(), true));
}

Place placeOfRows(ir::Builder& b, const Window& descriptor, const Tile& rows, const Tile& column) {
  if (descriptor.block.size() != 2 || descriptor.block[0] != 1 || rows.rank() != 1 || !rows.dtype.isInt()) {
    userError("shape-mismatch", "this needs a block of shape [1, N] and a list of rows, not {} and {}",
              toString(descriptor.block), typeName(rows));
  }
  const Tile first = alignedCount(b, descriptor, perAxis(b, "offsets", {column, column}, descriptor, DType::Int32)[1]);
  return placeAt(b, descriptor, {expandDims(b, rows, {1}), first}, {true, true});
}

Place placeOfBlock(ir::Builder& b, const Window& blockPointer, const std::vector<int64_t>& checkedAxes) {
  std::vector<bool> isChecked(blockPointer.block.size());
  for (const int64_t axis : checkedAxes) isChecked[checkedAxis(axis, static_cast<int>(isChecked.size()))] = true;
  return placeAt(b, blockPointer, blockPointer.offsets, isChecked);
}

Tile padding(ir::Builder& b, const Window& window, bool withNan) {
  if (!withNan) return zeros(b, window.element());
  if (!window.element().isFloat()) userError("type-mismatch", "{} has no NaN to pad with", window.element().name());
  return constant(b, std::numeric_limits<double>::quiet_NaN(), window.element());
}

}  // namespace tilework::lang
