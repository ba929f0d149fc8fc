#include "nvidia/architectures.h"

#include <array>
#include <charconv>

#include "support/error.h"

namespace tilework::nvidia {
namespace {

// clang-format off
constexpr auto kArchitectures = std::to_array<Architecture>({
    // name    capability  PTX       warps  shared KB
    {"sm_90a",  90,        "sm_90a", 64,    228},  // H100, H200
    {"sm_75",   75,        "sm_75",  32,     64},  // T4, RTX 20
    {"sm_80",   80,        "sm_80",  64,    164},  // A100
    {"sm_86",   86,        "sm_86",  48,    100},  // A10, RTX 30
    {"sm_89",   89,        "sm_89",  48,    100},  // L4, L40, RTX 40
    {"sm_100", 100,        "sm_90",  64,    228},  // B200
    {"sm_103", 103,        "sm_90",  64,    228},  // B300
    {"sm_120", 120,        "sm_90",  48,    100},  // RTX 50
});
// clang-format on

}  // namespace

gpu::Chip Architecture::chip() const {
  constexpr int kCacheForLoads = 32;
  const int reserved = isAmpereOrLater() ? 1 : 0;
  return {.threadsPerBlock = 1024,
          .threadsPerMultiprocessor = 32 * warpsPerMultiprocessor,
          .sharedBytesPerBlock = (sharedKilobytes - reserved) << 10,
          .sharedBytesPerMultiprocessor = sharedKilobytes << 10,
          .sharedBytesBesideLoads = (sharedKilobytes - kCacheForLoads) << 10,
          .sharedBytesReserved = reserved << 10,
          .registersPerMultiprocessor = 64 << 10,
          .registersPerThread = 255,
          .hasProducers = hasWarpGroups(),
          .hasAsynchronousCopies = isAmpereOrLater(),
          .hasMatrixStores = hasMatrixStores(),
          .hasFences = true,
          .hasPairAtomics = true,
          .hasVectorAtomics = capability >= 90};
}

std::span<const Architecture> knownArchitectures() { return kArchitectures; }

const Architecture& architectureNamed(std::string_view name) {
  int capability = 0;
  if (name.starts_with("sm_")) std::from_chars(name.begin() + 3, name.end(), capability);
  const Architecture* nearest = nullptr;
  for (const Architecture& known : kArchitectures) {
    if (known.name == name) return known;
    if (known.capability <= capability && !known.hasWarpGroups()) nearest = &known;
  }
  if (nearest == nullptr) {
    fail(ErrorKind::Environment, "unsupported-gpu", "Tilework needs a GPU of sm_75 or later, and this one is {}", name);
  }
  // An unknown chip may have no more memory than the smallest of the newest.
  return capability > 100 ? kArchitectures.back() : *nearest;
}

}  // namespace tilework::nvidia
