#include "sim/amd/simulator.h"

#include <algorithm>

#include "sim/amd/context.h"

namespace tilework::sim::amd {
namespace {

using State = Wave::State;

std::unique_ptr<Block> startBlock(Grid& grid, uint64_t number) {
  const Code& code = grid.code;
  const uint32_t x = grid.launch.grid[0];
  const uint32_t y = grid.launch.grid[1];
  auto block = std::make_unique<Block>(Block{
      grid,
      {static_cast<uint32_t>(number % x), static_cast<uint32_t>(number / x % y), static_cast<uint32_t>(number / x / y)},
      std::vector<std::byte>(code.sharedBytes),
      Shadow(code.narrowestShared),
      Shadow(code.narrowestGlobal)});
  for (int index = 0; index < grid.launch.threads / code.lanes; ++index) {
    block->waves.push_back({.index = index,
                            .active = ~LaneMask{0} >> (64 - code.lanes),
                            .registers = std::vector<uint64_t>(size_t{code.registerCount} * code.lanes)});
  }
  return block;
}

void runWave(Block& block, Wave& wave) {
  const Code& code = block.grid.code;
  if (wave.state == State::Spinning) wave.state = State::Running;
  while (wave.state == State::Running) {
    if (wave.pc == code.instructions.size()) {
      wave.state = State::Ended;
      break;
    }
    ++block.now;
    Context context{block, wave, code.instructions[wave.pc++], code.lanes};
    context.instruction.run(context);
  }
}

/// Of the instruction at which a wave has stopped, or to which it has looped back.
Context contextOf(Block& block, Wave& wave) {
  const Code& code = block.grid.code;
  return {block, wave, code.instructions[wave.pc - (wave.state == State::Spinning ? 0 : 1)], code.lanes};
}

/// Runs until the block ends, which it reports, or until one of its waves spins.
bool runBlock(Block& block) {
  for (;;) {
    for (Wave& wave : block.waves) runWave(block, wave);
    if (std::ranges::count(block.waves, State::Spinning, &Wave::state) > 0) return false;
    const auto waiting = std::ranges::find(block.waves, State::AtBarrier, &Wave::state);
    if (waiting == block.waves.end()) return true;
    for (const Wave& wave : block.waves) {
      if (wave.state != State::AtBarrier || wave.pc != waiting->pc)
        contextOf(block, *waiting).fault(0, "sim-divergence", "wave {} does not come to this barrier", wave.index);
    }
    for (Wave& wave : block.waves) wave.state = State::Running;
    block.syncedAt = block.now;
  }
}

/// The first of a wave's idle trips may have begun before memory last changed.
bool isStuck(const std::unique_ptr<Block>& block) {
  return std::ranges::all_of(block->waves, [&](const Wave& wave) {
    return wave.state != State::Spinning || (wave.idleSince == block->grid.changes && wave.idleTrips > 1);
  });
}

}  // namespace

Kernel::Kernel(const ir::Function& threads, int lanes, int sharedBytes)
    : code_(std::make_shared<Code>(decode(threads, lanes, sharedBytes))) {}

void Kernel::launch(const Launch& launch, int residentBlocks) const {
  Grid grid{*code_, launch};
  const uint64_t blocks = uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
  std::vector<std::unique_ptr<Block>> resident;
  uint64_t started = 0;
  while (started < blocks || !resident.empty()) {
    const bool hasRoom = started < blocks && (launch.isCooperative || std::ssize(resident) < residentBlocks);
    if (hasRoom) resident.push_back(startBlock(grid, started++));
    for (std::unique_ptr<Block>& block : resident) {
      if (runBlock(*block)) block.reset();
    }
    if (std::erase(resident, nullptr) == 0 && !hasRoom && std::ranges::all_of(resident, isStuck)) {
      Block& block = *resident.front();
      contextOf(block, *std::ranges::find(block.waves, State::Spinning, &Wave::state))
          .fault(0, "sim-deadlock", "all {} resident blocks, of {} in the grid, spin on memory that nobody changes",
                 resident.size(), blocks);
    }
  }
}

}  // namespace tilework::sim::amd
