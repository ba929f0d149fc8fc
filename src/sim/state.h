// What a running grid, block and warp consist of.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sim/knowledge.h"
#include "sim/program.h"
#include "sim/shadow.h"
#include "sim/simulator.h"
#include "sim/wgmma_registers.h"

namespace tilework::sim {

inline constexpr int kNamedBarriers = 16;
inline constexpr int kRegistersPerMultiprocessor = 65536;

struct Grid {
  const Program& program;
  const Kernel& kernel;
  const Launch& launch;
  std::vector<std::byte> parameters;
  std::vector<MemoryRange> ranges;  ///< The launch's, and the module's variables.
  size_t recentRange = 0;
  uint64_t changes = 0;  ///< Counts the writes that changed memory. While it stands still, a spinning warp is stuck.
  uint64_t steps = 0;
};

using Register = std::array<uint64_t, kWarpSize>;

/// Lanes that are at the same instruction.
struct Path {
  uint32_t pc;
  LaneMask lanes;
  bool stalled = false;  ///< Has had its chance in this turn.
};

struct Warp {
  enum class BarrierState : uint8_t { Away, Waiting, Released };

  int index = 0;
  LaneMask live = 0;
  std::vector<Path> paths;
  std::vector<Register> registers;
  std::vector<std::byte> local;
  Knowledge knowledge;
  bool polled = false;  ///< Has read something that others may change, so its next loop trip gives way to them.

  BarrierState barrierState = BarrierState::Away;
  uint32_t barrierVotes = 0;
  uint32_t barrierThreads = 0;
  uint32_t registerAllowance = 0;

  CommitGroups copyGroups;
  CommitGroups wgmmaGroups;
  std::array<CommitGroups, kWarpSize> bulkGroups;
  LaneMask bulkIssuers = 0;
  Access lastBulkStore;
  WgmmaRegisters wgmmaRegisters;
  size_t wgmmasIssued = 0;
};

struct NamedBarrier {
  uint32_t threads = 0;  ///< How many this round needs; 0 for all that have not exited.
  uint32_t arrived = 0;  ///< A bit for each warp.
  uint32_t waiting = 0;
  uint32_t votes = 0;
  Knowledge gathered;
};

struct Mbarrier {
  Agent agent = 0;
  uint32_t expected = 0;
  uint32_t pending = 0;
  int64_t pendingBytes = 0;
  uint64_t phase = 0;  ///< How many have completed.
  Time completedAt = 0;
  Time previousCompletedAt = 0;
  Knowledge gathered;
  Knowledge released;
  std::vector<Access> waits;  ///< Those that have succeeded since the last phase completed.
  Access lastCopy;
};

/// What all four warps of a group must agree on.
struct WgmmaIssue {
  uint32_t pc;
  uint64_t descriptorA;
  uint64_t descriptorB;

  bool operator==(const WgmmaIssue&) const = default;
};

struct Block {
  Grid& grid;
  std::array<uint32_t, 3> index;
  std::vector<std::byte> shared;  ///< Indexed by address.
  Shadow sharedShadow;
  Shadow globalShadow;
  std::vector<Warp> warps;
  Time now = 0;

  std::array<NamedBarrier, kNamedBarriers> barriers;
  std::map<uint32_t, Mbarrier> mbarriers;
  Knowledge releasedByAtomics;  ///< One for all addresses, which can hide a race but never invents one.
  uint32_t spareRegisters = 0;  ///< For each lane.
  std::map<int, std::vector<WgmmaIssue>> wgmmaIssues;
};

}  // namespace tilework::sim
