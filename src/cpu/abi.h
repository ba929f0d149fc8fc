// What generated code and the launcher agree on.
#pragma once

#include <array>
#include <cstdint>

namespace tilework::cpu {

/// What one thread hands to each program that it runs.
struct Context {
  const uint64_t* arguments = nullptr;
  char* scratch = nullptr;
  std::array<int32_t, 3> programId{};
  std::array<int32_t, 3> grid{};
  /// Each trip of a loop subtracts its work. Below zero, it calls `checkIn`, and returns if that gives false.
  int64_t budget = 0;
  bool (*checkIn)(Context*) = nullptr;
  /// A loop that polls memory calls this instead, after every trip, with the number of its Site. `advanced` is 0 if
  /// the trip changed none of the loop's ir::steeringValues.
  bool (*wait)(Context*, int32_t site, int32_t advanced) = nullptr;
  /// Prints with the message of a Site as the format.
  void (*print)(Context*, int32_t site, const uint64_t* operands) = nullptr;
  /// Kernels with such loops clear the first when they enter an outermost one, and set the second when they may have
  /// changed memory.
  int32_t polls = 0;
  int32_t changedMemory = 0;
  bool bypassesCache = false;   ///< See streaming.h.
  int64_t streamableBytes = 0;  ///< What has been stored that would gain from it.
};

/// Runs one program. Gives one of these, or the number of the Site of the assertion that failed.
using Entry = int32_t (*)(Context*);
inline constexpr int32_t kFinished = -1;
inline constexpr int32_t kStopped = -2;

inline constexpr const char* kEntryName = "tilework_program";
inline constexpr const char* kTriple = "x86_64-unknown-linux-gnu";
inline constexpr int kCacheLineBytes = 64;
/// The size and alignment of one store that bypasses the cache.
inline constexpr int kStreamedStoreBytes = 16;

}  // namespace tilework::cpu
