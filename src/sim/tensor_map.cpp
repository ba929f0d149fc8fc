#include "sim/tensor_map.h"

#include <bit>
#include <cstring>

#include "sim/simulator.h"
#include "support/error.h"

namespace tilework::sim {
namespace {

constexpr const char* kCode = "invalid-tensor-map";
/// Takes the place of strides[0], which is unused.
constexpr uint64_t kMark = 0x70616D72'6F736E74;
constexpr uint64_t kMaxExtent = uint64_t{1} << 32;
constexpr uint64_t kStrideLimit = uint64_t{1} << 40;
constexpr uint32_t kMaxBox = 256;
constexpr uint64_t kAlignment = 16;

static_assert(sizeof(TensorMapFields) <= sizeof(EncodedTensorMap));

void checkDimension(const TensorMapFields& fields, int axis) {
  if (fields.extents[axis] == 0 || fields.extents[axis] > kMaxExtent) {
    userError(kCode, "extent {} of a tensor map is {}; it must be from 1 to 2^32", axis, fields.extents[axis]);
  }
  if (axis > 0 && (fields.strides[axis] % kAlignment != 0 || fields.strides[axis] >= kStrideLimit)) {
    userError(kCode, "stride {} of a tensor map is {} bytes; it must be a multiple of 16 below 2^40", axis,
              fields.strides[axis]);
  }
  if (fields.box[axis] == 0 || fields.box[axis] > kMaxBox) {
    userError(kCode, "side {} of a tensor map's box is {}; it must be from 1 to 256", axis, fields.box[axis]);
  }
}

void checkBox(const TensorMapFields& fields) {
  const uint32_t rowBytes = fields.box[0] * fields.elementBytes;
  const auto swizzle = static_cast<uint32_t>(fields.swizzleBytes);
  if (rowBytes % kAlignment != 0) userError(kCode, "a box's rows have {} bytes, which is no multiple of 16", rowBytes);
  if (swizzle != 0 && swizzle != 32 && swizzle != 64 && swizzle != 128) {
    userError(kCode, "there is no swizzle of {} bytes", fields.swizzleBytes);
  }
  if (swizzle != 0 && rowBytes > swizzle) {
    userError(kCode, "a box's rows have {} bytes, more than its swizzle of {}", rowBytes, swizzle);
  }
}

}  // namespace

EncodedTensorMap encodeTensorMap(const TensorMapFields& fields) {
  if (fields.rank < 1 || fields.rank > kMaxTensorMapRank) {
    userError(kCode, "a tensor map has {} dimensions; it must have from 1 to 5", fields.rank);
  }
  if (fields.elementBytes > 8 || !std::has_single_bit(static_cast<unsigned>(std::max(fields.elementBytes, 0)))) {
    userError(kCode, "a tensor map's elements cannot have {} bytes", fields.elementBytes);
  }
  if (fields.address % kAlignment != 0) {
    userError(kCode, "a tensor map's address, {:#x}, is not aligned to 16 bytes", fields.address);
  }
  for (int axis = 0; axis < fields.rank; ++axis) checkDimension(fields, axis);
  checkBox(fields);
  TensorMapFields marked = fields;
  marked.strides[0] = kMark;
  EncodedTensorMap encoded{};
  std::memcpy(encoded.bytes.data(), &marked, sizeof(marked));
  return encoded;
}

std::optional<TensorMapFields> decodeTensorMap(const std::byte* bytes) {
  TensorMapFields fields;
  std::memcpy(&fields, bytes, sizeof(fields));
  if (fields.strides[0] != kMark) return std::nullopt;
  fields.strides[0] = fields.elementBytes;
  return fields;
}

}  // namespace tilework::sim
