#include "sim/scheduler.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "sim/barriers.h"
#include "sim/context.h"
#include "sim/special_registers.h"

namespace tilework::sim {
namespace {

/// A NaN in every float format, and far out of range as an address.
constexpr uint64_t kUndefinedRegister = 0x7FFF7FFF7FFF7FFF;
constexpr std::byte kUndefinedByte{0xFF};
/// A grid that polls this often without changing global memory is stuck, if its warps repeat themselves towards the
/// end.
constexpr uint64_t kMaxIdleTurns = 500'000;
constexpr uint64_t kWatchedTurns = 100'000;
constexpr uint64_t kStepsPerClockReading = 1024;
constexpr double kPollSeconds = 0.05;

/// In rising order: a turn's outcome is the greatest of its parts'.
enum class Outcome : uint8_t { Stuck, Advanced, Spun };

/// What the assembler would give each thread of a kernel that uses setmaxnreg.
uint32_t initialRegisterAllowance(const Grid& grid) {
  if (const uint64_t limit = grid.kernel.directive("maxnreg")) return static_cast<uint32_t>(limit);
  const uint64_t blocks = std::max<uint64_t>(grid.kernel.directive("minnctapersm"), 1);
  return std::min<uint32_t>(kRegistersPerMultiprocessor / (blocks * grid.launch.threads), 256) / 8 * 8;
}

int warpsPerBlock(const Grid& grid) { return (grid.launch.threads + kWarpSize - 1) / kWarpSize; }

Warp startWarp(const Block& block, ThreadPlace place, int index) {
  const Grid& grid = block.grid;
  const Kernel& kernel = grid.kernel;
  const int lanes = std::min(kWarpSize, grid.launch.threads - index * kWarpSize);
  Warp warp{.index = index,
            .id = static_cast<int>(block.rank) * warpsPerBlock(grid) + index,
            .live = kAllLanes >> (kWarpSize - lanes)};
  warp.paths.push_back({0, warp.live});
  Register undefined;
  undefined.fill(kUndefinedRegister);
  warp.registers.assign(kernel.registerNames.size(), undefined);
  for (const auto& [bits, reg] : kernel.constants) warp.registers[reg].fill(bits);
  for (const auto& [address, reg] : kernel.sharedAddresses)
    warp.registers[reg].fill(address + (block.rank << kRankShift));
  for (int lane = 0; lane < kWarpSize; ++lane) {
    place.thread = index * kWarpSize + lane;
    for (const auto& [reg, special] : kernel.specialRegisters) warp.registers[reg][lane] = special(place);
  }
  warp.local.assign(kernel.localBytes * kWarpSize, kUndefinedByte);
  warp.registerAllowance = initialRegisterAllowance(grid);
  return warp;
}

std::unique_ptr<Block> startBlock(Grid& grid, Cluster& cluster, uint64_t number) {
  const Launch& launch = grid.launch;
  const ThreadPlace place{.threads = static_cast<uint32_t>(launch.threads),
                          .block = {static_cast<uint32_t>(number % launch.grid[0]),
                                    static_cast<uint32_t>(number / launch.grid[0] % launch.grid[1]),
                                    static_cast<uint32_t>(number / launch.grid[0] / launch.grid[1])},
                          .grid = launch.grid,
                          .clusterSize = grid.kernel.clusterSize,
                          .multiprocessor = static_cast<uint32_t>(number % kMultiprocessors),
                          .dynamicSharedBytes = static_cast<uint32_t>(launch.dynamicSharedBytes)};
  const size_t sharedEnd = grid.kernel.dynamicSharedStart + launch.dynamicSharedBytes;
  auto block = std::make_unique<Block>(Block{grid, cluster, place.block[0] % place.clusterSize, place.block,
                                             std::vector(sharedEnd, kUndefinedByte), Shadow(grid.kernel, Space::Shared),
                                             Shadow(grid.kernel, Space::Global)});
  for (int warp = 0; warp < warpsPerBlock(grid); ++warp) block->warps.push_back(startWarp(*block, place, warp));
  return block;
}

std::unique_ptr<Cluster> startCluster(Grid& grid, uint64_t number) {
  const uint32_t size = grid.kernel.clusterSize;
  auto cluster = std::make_unique<Cluster>();
  for (uint32_t rank = 0; rank < size; ++rank)
    cluster->blocks.push_back(startBlock(grid, *cluster, number * size + rank));
  cluster->unusedAgent = threadAgent(static_cast<int>(size) * warpsPerBlock(grid), 0);
  cluster->barrier.agent = cluster->unusedAgent++;
  return cluster;
}

LaneMask guardedLanes(const Warp& warp, const Instruction& instruction, LaneMask lanes) {
  if (instruction.guard == kZero) return lanes;
  LaneMask isTrue = 0;
  const Register& guard = warp.registers[instruction.guard];
  for (int lane = 0; lane < kWarpSize; ++lane) isTrue |= static_cast<LaneMask>(guard[lane] & 1) << lane;
  return lanes & (instruction.guardNegated ? ~isTrue : isTrue);
}

/// Whether all the lanes that a collective instruction needs are among those `present`.
bool hasConverged(const Context& context, LaneMask present) {
  LaneMask needed = kAllLanes;
  if (context.instruction.convergence == Convergence::Members) {
    needed = 0;
    for (const int lane : context.lanes()) {
      const auto members = static_cast<LaneMask>(context.warp.registers[context.instruction.members][lane]);
      if ((members >> lane & 1) == 0) context.fault(lane, "sim-divergence", "a lane is not in its own member mask");
      needed |= members;
    }
  }
  needed &= context.warp.live;
  if (const LaneMask absent = needed & ~present) {
    if (context.blockedOn != nullptr) *context.blockedOn = strf("waits for its lanes {:#010x}", absent);
    return false;
  }
  if (const LaneMask skipping = needed & ~context.active) {
    context.fault(*Lanes{skipping}, "sim-divergence", "lanes {:#010x} skip an instruction that needs them", skipping);
  }
  return true;
}

Step execute(Context& context, LaneMask present) {
  const Instruction& instruction = context.instruction;
  if (instruction.convergence != Convergence::None && !hasConverged(context, present)) return Step::Blocked;
  if (++context.block.cluster.now == 0) {
    context.fault(kWholeWarp, "sim-deadlock", "the block has run 2^32 instructions without ending");
  }
  if (instruction.touchesWgmmaRegisters) context.warp.wgmmaRegisters.noteOrdinaryUse(context);
  return instruction.run(context);
}

void countStep(Grid& grid) {
  if (++grid.steps % kStepsPerClockReading != 0 || grid.launch.poll == nullptr) return;
  if (grid.sincePoll.seconds() < kPollSeconds) return;
  grid.launch.poll();
  grid.sincePoll = {};
}

/// Executes one instruction on one path, which may split in two.
Outcome step(Block& block, Warp& warp, size_t pathIndex) {
  Path& path = warp.paths[pathIndex];
  const Instruction& instruction = block.grid.kernel.instructions[path.pc];
  Context context{block, warp, instruction, path.pc, guardedLanes(warp, instruction, path.lanes)};
  if (context.active != 0 && execute(context, path.lanes) == Step::Blocked) {
    path.stalled = true;
    return Outcome::Stuck;
  }
  countStep(block.grid);
  ++path.pc;
  if (context.branching == 0) return Outcome::Advanced;
  const bool loops = instruction.immediate < path.pc;
  if (loops && block.grid.spinWatch) block.grid.spinWatch->noteTrip(warp, path.pc - 1);
  const bool spins = loops && std::exchange(warp.polled, false);
  const Path taken{instruction.immediate, context.branching, spins};
  path.lanes &= ~taken.lanes;
  if (path.lanes == 0) {
    path = taken;
  } else {
    warp.paths.push_back(taken);
  }
  return spins ? Outcome::Spun : Outcome::Advanced;
}

/// Sorts the paths by position, merges those that have met and drops those that have run off the end.
void tidyPaths(Block& block, Warp& warp) {
  std::vector<Path>& paths = warp.paths;
  std::sort(paths.begin(), paths.end(), [](const Path& a, const Path& b) { return a.pc < b.pc; });
  for (size_t index = paths.size() - 1; index > 0; --index) {
    if (paths[index].pc != paths[index - 1].pc) continue;
    paths[index - 1].lanes |= paths[index].lanes;
    paths[index - 1].stalled &= paths[index].stalled;
    paths.erase(paths.begin() + static_cast<std::ptrdiff_t>(index));
  }
  while (!paths.empty() && paths.back().pc >= block.grid.kernel.instructions.size()) {
    warp.live &= ~paths.back().lanes;
    paths.pop_back();
  }
  if (paths.empty()) openCompleteBarriers(block);
}

/// Always advancing the path that is furthest behind brings divergent lanes together again.
Outcome runWarp(Block& block, Warp& warp) {
  Outcome outcome = Outcome::Stuck;
  for (Path& path : warp.paths) path.stalled = false;
  for (size_t index = 0; index < warp.paths.size();) {
    if (warp.paths[index].stalled) {
      ++index;
      continue;
    }
    outcome = std::max(outcome, step(block, warp, index));
    if (warp.paths.size() > 1 || warp.paths[0].pc >= block.grid.kernel.instructions.size()) tidyPaths(block, warp);
    index = 0;
  }
  return outcome;
}

bool hasEnded(const Block& block) {
  return std::all_of(block.warps.begin(), block.warps.end(), [](const Warp& warp) { return warp.live == 0; });
}

/// Lists where each warp stands, with neighbours that stand alike on one line.
void describeWarps(Block& block, bool spinning, Fault& error) {
  const Kernel& kernel = block.grid.kernel;
  std::vector<std::pair<std::string, std::vector<int>>> places;
  int atMbarriers = 0;
  for (Warp& warp : block.warps) {
    std::string place = warp.live == 0 ? "exited" : "";
    for (const Path& path : warp.paths) {
      const Instruction& instruction = kernel.instructions[path.pc];
      std::string reason = "loops or waits";
      Context context{block, warp, instruction, path.pc, guardedLanes(warp, instruction, path.lanes), 0, &reason};
      if (!spinning) execute(context, path.lanes);
      const Fault::Site site = context.site(strf("warp {} {},", warp.index, reason));
      const auto isThere = [&](const Fault::Site& known) { return quote(known.span) == quote(site.span); };
      // Those at an mbarrier come first, since the others only wait for them.
      if (std::ranges::none_of(error.sites, isThere))
        error.sites.insert(
            instruction.source->opcode == "mbarrier" ? error.sites.begin() + atMbarriers++ : error.sites.end(), site);
      if (path.lanes != kAllLanes) append(place, "{}lanes {:#010x}: ", place.empty() ? "" : "\n  ", path.lanes);
      append(place, "{}\n    {}", reason, describe(*instruction.source));
    }
    if (places.empty() || places.back().first != place) places.emplace_back(place, std::vector<int>());
    places.back().second.push_back(warp.index);
  }
  error.addNote(strf("in kernel '{}', block ({})", kernel.source->name, join(block.index, ", ")));
  for (const auto& [place, warps] : places) error.addNote(strf("  warp {}: {}", join(warps, ", "), place));
}

SourceSpan originOfFirstLiveWarp(const Cluster& cluster) {
  for (const auto& block : cluster.blocks) {
    for (const Warp& warp : block->warps) {
      if (warp.live != 0) return block->grid.program.origin(*block->grid.kernel.instructions[warp.paths[0].pc].source);
    }
  }
  return {};
}

[[noreturn]] void reportDeadlock(const Cluster& cluster, const std::string& message, bool spinning) {
  Fault error(ErrorKind::User, "sim-deadlock", message, originOfFirstLiveWarp(cluster));
  for (const auto& block : cluster.blocks) describeWarps(*block, spinning, error);
  throw std::move(error);
}

/// The block's shared memory passes to another, so no bulk copy and no other block may still be using it.
void endBlock(Block& block) {
  block.ended = true;
  VectorClock finished;
  for (const Warp& warp : block.warps) finished.join(warp.knowledge.finished);
  const auto check = [&](Agent agent, const Access& access, const char* code, const char* problem) {
    if (finished.at(agent) >= access.time) return;
    const Context context{block.cluster.blockOf(access.warp), block.cluster.warp(access.warp),
                          block.grid.kernel.instructions[access.pc], access.pc, access.lanes};
    context.fault(context.firstLane(), code, "block ({}) ends, and {}", join(block.index, ", "), problem);
  };
  const auto checkCopy = [&](const Access& copy) {
    check(copy.agent, copy, "sim-in-flight", "nobody in it has waited for this bulk copy");
  };
  for (const Warp& warp : block.warps) checkCopy(warp.lastBulkStore);
  for (const auto& [address, barrier] : block.mbarriers) checkCopy(barrier.lastCopy);
  for (const auto& [thread, visit] : block.visits) {
    check(thread, visit, "sim-cluster", "nothing orders that after this access to its shared memory");
  }
}

/// Runs until the cluster ends, which it reports, or until one of its warps spins.
bool runCluster(Cluster& cluster) {
  while (true) {
    Outcome outcome = Outcome::Stuck;
    bool ended = true;
    for (const auto& block : cluster.blocks) {
      if (block->ended) continue;
      for (Warp& warp : block->warps) outcome = std::max(outcome, runWarp(*block, warp));
      if (hasEnded(*block)) endBlock(*block);
      ended &= block->ended;
    }
    if (ended || outcome == Outcome::Spun) return ended;
    if (outcome == Outcome::Stuck) reportDeadlock(cluster, "no warp of a block can go on", false);
  }
}

}  // namespace

void runGrid(Grid& grid, int residentBlocks) {
  if (grid.kernel.instructions.empty()) return;
  const uint64_t blocks = uint64_t{grid.launch.grid[0]} * grid.launch.grid[1] * grid.launch.grid[2];
  const uint32_t size = grid.kernel.clusterSize;
  const uint64_t clusters = blocks / size;
  const size_t room = std::max<size_t>(residentBlocks / size, 1);
  std::vector<std::unique_ptr<Cluster>> resident;
  uint64_t started = 0;
  uint64_t idleTurns = 0;
  while (started < clusters || !resident.empty()) {
    const uint64_t changes = grid.changes;
    if (started < clusters && resident.size() < room) resident.push_back(startCluster(grid, started++));
    idleTurns += resident.size();
    for (std::unique_ptr<Cluster>& cluster : resident) {
      if (runCluster(*cluster)) cluster.reset();
    }
    const bool hasProgressed = std::erase(resident, nullptr) > 0 || grid.changes != changes;
    if (hasProgressed || (idleTurns > kMaxIdleTurns && grid.spinWatch && !grid.spinWatch->allRepeat())) {
      idleTurns = 0;
      grid.spinWatch.reset();
    } else if (!grid.spinWatch) {
      if (idleTurns > kMaxIdleTurns - kWatchedTurns) grid.spinWatch.emplace(grid.kernel);
    } else if (idleTurns > kMaxIdleTurns) {
      reportDeadlock(*resident.front(),
                     strf("all {} resident blocks, of {} in the grid, spin on memory that nobody changes",
                          resident.size() * size, blocks),
                     true);
    }
  }
}

}  // namespace tilework::sim
