#include "support/checksum.h"

#include <algorithm>
#include <cstring>

namespace tilework {

uint64_t checksum(std::string_view bytes) {
  // Each step is a bijection, so a change to one word always changes the result.
  const auto mix = [](uint64_t state) {
    state *= 0x9E3779B97F4A7C15;
    return state ^ (state >> 32);
  };
  uint64_t state = mix(bytes.size() + 1);
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
    state = mix(state ^ word);
  }
  return mix(state);
}

}  // namespace tilework
