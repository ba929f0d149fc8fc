// Remembers the accesses to each piece of memory since the last barrier, to find those that nothing orders.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

namespace tilework::sim::amd {

enum class AccessKind : uint8_t { Read, Write, Atomic };

struct Access {
  static constexpr uint8_t kSeveral = 0xFF;  ///< For the wave or the lane of reads or atomics that share a record.

  uint64_t time = 0;  ///< 0 for none.
  uint32_t pc = 0;
  uint8_t wave = 0;
  uint8_t lane = 0;
  AccessKind kind = AccessKind::Read;
};

/// The times up to which an access follows those of its whole block, and those of its own wave.
struct Horizon {
  uint64_t block = 0;
  uint64_t wave = 0;
};

class Shadow {
 public:
  /// The last access of each kind.
  struct Cell : std::array<Access, 3> {
    const Access& lastWrite() const { return (*this)[static_cast<size_t>(AccessKind::Write)]; }
  };

  /// No access is narrower than `grain`, a power of two, or straddles a multiple of it.
  explicit Shadow(int grain) : grain_(grain) {}

  int grain() const { return grain_; }
  Cell& cellAt(uint64_t address);

  /// An earlier access in the cell that `access` conflicts with and does not follow, or null.
  static const Access* conflictIn(const Cell& cell, const Access& access, Horizon horizon, bool mayOverwrite);
  static void record(Cell& cell, Access access, Horizon horizon);

 private:
  static constexpr uint64_t kPageCells = 16;
  using Page = std::array<Cell, kPageCells>;

  int grain_;
  std::unordered_map<uint64_t, Page> pages_;
  uint64_t recentNumber_ = 0;
  Page* recent_ = nullptr;
};

}  // namespace tilework::sim::amd
