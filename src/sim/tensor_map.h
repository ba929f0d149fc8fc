// The simulator's own encoding of tensor maps, and the swizzle that bulk copies share with wgmma.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "support/tensor_map.h"

namespace tilework::sim {

/// Nothing if the 128 bytes are not the work of encodeTensorMap.
std::optional<TensorMapFields> decodeTensorMap(const std::byte* bytes);

/// A swizzle of `spanBytes` permutes the 16-byte chunks of each 128-byte line of shared memory by the line's number.
inline uint32_t swizzled(uint32_t address, uint32_t spanBytes, uint32_t firstLine = 0) {
  return spanBytes == 0 ? address : address ^ (((address >> 7) - firstLine) & (spanBytes / 16 - 1)) << 4;
}

}  // namespace tilework::sim
