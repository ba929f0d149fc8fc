// What a running grid, block and wave consist of, and one instruction being executed by one wave.
#pragma once

#include <bit>
#include <cstddef>
#include <string>

#include "sim/amd/code.h"
#include "sim/amd/shadow.h"
#include "sim/simulator.h"
#include "support/error.h"
#include "support/stopwatch.h"

namespace tilework::sim::amd {

using LaneMask = uint64_t;

/// Iterates over the lanes of a mask.
struct Lanes {
  LaneMask mask;

  Lanes begin() const { return *this; }
  static Lanes end() { return {0}; }
  int operator*() const { return std::countr_zero(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const Lanes&) const = default;
};

struct Grid {
  const Code& code;
  const Launch& launch;
  std::vector<uint64_t> spare;  ///< Room for runMove.
  /// Counts the writes that changed memory, and the trips that advanced a `while` loop. While it stands still, a wave
  /// may be stuck.
  uint64_t changes = 0;
  uint64_t trips = 0;
  Stopwatch sincePoll;
};

struct Wave {
  enum class State : uint8_t { Running, Spinning, AtBarrier, Ended };

  int index = 0;
  uint32_t pc = 0;  ///< Of the next instruction.
  State state = State::Running;
  LaneMask active = 0;
  std::vector<LaneMask> saved;
  std::vector<uint64_t> registers;
  uint64_t syncedAt = 0;
  /// How many trips of its loops have changed nothing, since the grid's `changes` had this value.
  uint64_t idleTrips = 0;
  uint64_t idleSince = 0;
  bool polled = false;  ///< Has read something that others may change, so its next loop trip gives way to them.
};

struct Block {
  Grid& grid;
  std::array<uint32_t, 3> index;
  std::vector<std::byte> shared;
  Shadow sharedShadow;
  Shadow globalShadow;
  std::vector<Wave> waves;
  uint64_t now = 0;
  uint64_t syncedAt = 0;
};

class Context {
 public:
  Block& block;
  Wave& wave;
  const Instruction& instruction;
  int width;  ///< The lanes of a wave.

  Lanes lanes() const { return {wave.active}; }
  const uint64_t* input(size_t index) const { return &wave.registers[size_t{instruction.inputs[index]} * width]; }
  uint64_t* result(size_t index = 0) const { return &wave.registers[size_t{instruction.results[index]} * width]; }
  void requireAllLanes() const;

  Error error(int lane, const char* code, const std::string& message) const;
  template <typename... Args>
  [[noreturn]] void fault(int lane, const char* code, fmt::format_string<Args...> pattern, Args&&... args) const {
    throw error(lane, code, strf(pattern, std::forward<Args>(args)...));
  }
};

}  // namespace tilework::sim::amd
