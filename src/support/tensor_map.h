// What the tensor memory accelerator (TMA) is told about a tensor. The launcher fills it in, and the CUDA driver or
// the simulator encodes it into an opaque kernel parameter.
#pragma once

#include <array>
#include <cstdint>

namespace tilework {

inline constexpr int kMaxTensorMapRank = 5;

/// Dimension 0 is the innermost. Elements outside the extents load as zero and are not stored.
struct TensorMapFields {
  uint64_t address = 0;  ///< Addresses wrap modulo 2^64, so this may lie outside the tensor.
  int elementBytes = 0;
  int rank = 0;
  int swizzleBytes = 0;  ///< 0, 32, 64 or 128.
  std::array<uint64_t, kMaxTensorMapRank> extents{};
  std::array<uint64_t, kMaxTensorMapRank> strides{};  ///< In bytes; strides[0] is unused.
  std::array<uint32_t, kMaxTensorMapRank> box{};
};

struct alignas(64) EncodedTensorMap {
  std::array<unsigned char, 128> bytes;
};

}  // namespace tilework
