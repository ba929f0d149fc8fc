// How a kernel prints. HIP's own printf needs ROCm's device libraries, so a kernel leaves its numbers in a buffer of
// 64-bit words, and the launcher formats them. The first word counts the words wanted after it; each message is the
// index of its format, and then its numbers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilework::amd {

inline constexpr uint64_t kMessageWords = 1 << 20;

struct MessageFormat {
  std::string text;  ///< As printFormatted takes it.
  int numbers = 0;
};

}  // namespace tilework::amd
