// Who is known to have done what: the happens-before relation, as vector clocks.
//
// A cluster has one clock, which ticks at every instruction. An *agent* is a thread, or an engine that works for a warp
// in the background. Data moves as soon as an asynchronous operation is issued, but nobody *knows* that it has until
// they wait for it, and touching its memory before then is a fault. So every operation is, in effect, as late as the
// rules allow, and no result depends on the order in which the simulator happens to run warps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "sim/program.h"

namespace tilework::sim {

using Time = uint32_t;
using Agent = uint16_t;

enum class Engine : uint8_t { Copies, Wgmma, BulkReads, BulkWrites };

inline constexpr int kAgentsPerWarp = kWarpSize + 4;
inline Agent threadAgent(int warp, int lane) { return static_cast<Agent>(warp * kAgentsPerWarp + lane); }
inline Agent engineAgent(int warp, Engine engine) { return threadAgent(warp, kWarpSize + static_cast<int>(engine)); }

class VectorClock {
 public:
  Time at(Agent agent) const { return agent < times_.size() ? times_[agent] : 0; }

  void advance(Agent agent, Time time) {
    if (agent >= times_.size()) times_.resize(agent + 1);
    times_[agent] = std::max(times_[agent], time);
  }

  void advanceLanes(int warp, LaneMask lanes, Time time) {
    for (const int lane : Lanes{lanes}) advance(threadAgent(warp, lane), time);
  }

  void join(const VectorClock& other) {
    if (other.times_.size() > times_.size()) times_.resize(other.times_.size());
    std::transform(other.times_.begin(), other.times_.end(), times_.begin(), times_.begin(),
                   [](Time a, Time b) { return a > b ? a : b; });
  }

 private:
  std::vector<Time> times_;
};

/// What a warp knows, or what a barrier passes on.
struct Knowledge {
  VectorClock finished;
  /// The accesses that a fence.proxy.async has since ordered before wgmma and bulk copies.
  VectorClock fencedShared;
  VectorClock fencedGlobal;

  void join(const Knowledge& other) {
    finished.join(other.finished);
    fencedShared.join(other.fencedShared);
    fencedGlobal.join(other.fencedGlobal);
  }
};

/// The groups that a commit_group instruction has closed, oldest first.
class CommitGroups {
 public:
  void commit(Time now) { commits_.push_back(now); }
  /// Whatever was issued up to this time has finished once at most `pending` groups remain.
  Time finishedBy(size_t pending) const {
    return pending < commits_.size() ? commits_[commits_.size() - 1 - pending] : 0;
  }

 private:
  std::vector<Time> commits_;
};

}  // namespace tilework::sim
