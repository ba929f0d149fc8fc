// What a running grid, cluster, block and warp consist of.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/knowledge.h"
#include "sim/program.h"
#include "sim/shadow.h"
#include "sim/simulator.h"
#include "sim/spinning.h"
#include "sim/wgmma_registers.h"
#include "support/stopwatch.h"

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
  uint64_t changes = 0;  ///< Counts the writes that changed memory. While it stands still, a warp may be stuck.
  uint64_t steps = 0;
  std::optional<SpinWatch> spinWatch;
  Stopwatch sincePoll;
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

  int index = 0;  ///< In the block.
  int id = 0;     ///< In the cluster; it names the warp's agents.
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
  LaneMask clusterArrived = 0;   ///< At the cluster's barrier, which has not opened since.
  LaneMask clusterReleased = 0;  ///< It has opened, and these have yet to wait for it.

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
  Agent agent = 0;  ///< Bulk loads finish in no order, so each mbarrier is the agent of those that signal it.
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

struct Cluster;

struct Block {
  Grid& grid;
  Cluster& cluster;
  uint32_t rank;
  std::array<uint32_t, 3> index;
  std::vector<std::byte> shared;  ///< Indexed by address.
  Shadow sharedShadow;
  Shadow globalShadow;
  std::vector<Warp> warps;
  std::map<Agent, Access> visits;  ///< The last access to `shared` by each thread of another block.
  bool ended = false;

  std::array<NamedBarrier, kNamedBarriers> barriers;
  std::map<uint32_t, Mbarrier> mbarriers;
  Knowledge releasedByAtomics;  ///< One for all addresses, which can hide a race but never invents one.
  uint32_t spareRegisters = 0;  ///< For each lane.
  std::map<int, std::vector<WgmmaIssue>> wgmmaIssues;
};

struct ClusterBarrier {
  Agent agent = 0;  ///< Whoever knows of it knows that all the blocks have started.
  Knowledge gathered;
  Knowledge released;
};

/// Blocks that are resident together. Without .reqnctapercluster, each block is a cluster of its own.
struct Cluster {
  std::vector<std::unique_ptr<Block>> blocks;
  Time now = 0;
  Agent unusedAgent = 0;
  ClusterBarrier barrier;

  Block& blockOf(int warpId) const { return *blocks[warpId / blocks[0]->warps.size()]; }
  Warp& warp(int id) const { return blockOf(id).warps[id % blocks[0]->warps.size()]; }
};

}  // namespace tilework::sim
