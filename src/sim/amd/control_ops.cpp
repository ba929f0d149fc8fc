// Masks, moves, assertions and barriers.
#include <algorithm>
#include <cstring>
#include <utility>

#include "sim/amd/context.h"

namespace tilework::sim::amd {
namespace {

LaneMask trueLanes(const Context& context) {
  LaneMask mask = 0;
  for (int lane = 0; lane < context.width; ++lane) mask |= (context.input(0)[lane] & 1) << lane;
  return mask;
}

void continueWith(const Context& context, LaneMask active) {
  context.wave.active = active;
  if (active == 0) context.wave.pc = context.instruction.immediate;
}

}  // namespace

void runEnter(Context& context) { context.wave.saved.push_back(context.wave.active); }

void runLeave(Context& context) {
  context.wave.active = context.wave.saved.back();
  context.wave.saved.pop_back();
}

void runTest(Context& context) { continueWith(context, context.wave.active & trueLanes(context)); }

void runElse(Context& context) { continueWith(context, context.wave.saved.back() & ~context.wave.active); }

void runCompareTrips(Context& context) {
  const size_t count = context.instruction.inputs.size() / 2;
  for (size_t i = 0; i < count; ++i) {
    for (const int lane : context.lanes()) {
      if (context.input(i)[lane] != context.input(count + i)[lane]) return void(++context.block.grid.changes);
    }
  }
  Wave& wave = context.wave;
  if (std::exchange(wave.idleSince, context.block.grid.changes) != context.block.grid.changes) wave.idleTrips = 0;
  ++wave.idleTrips;
  wave.polled = true;
}

void runRepeat(Context& context) {
  constexpr uint64_t kTripsPerClockReading = 16;
  constexpr double kPollSeconds = 0.05;
  Grid& grid = context.block.grid;
  if (grid.launch.poll != nullptr && ++grid.trips % kTripsPerClockReading == 0 &&
      grid.sincePoll.seconds() > kPollSeconds) {
    grid.launch.poll();
    grid.sincePoll = {};
  }
  context.wave.pc = context.instruction.immediate;
  if (std::exchange(context.wave.polled, false)) context.wave.state = Wave::State::Spinning;
}

void runMove(Context& context) {
  const size_t count = context.instruction.inputs.size();
  std::vector<uint64_t>& spare = context.block.grid.spare;
  spare.resize(std::max(spare.size(), count * context.width));
  for (size_t i = 0; i < count; ++i) std::copy_n(context.input(i), context.width, &spare[i * context.width]);
  for (size_t i = 0; i < count; ++i) {
    uint64_t* result = context.result(i);
    for (const int lane : context.lanes()) result[lane] = spare[i * context.width + lane];
  }
}

void runAssert(Context& context) {
  if (const LaneMask failing = context.wave.active & ~trueLanes(context)) {
    context.fault(*Lanes{failing}, "sim-assertion", "assertion failed: {}",
                  context.block.grid.code.function[context.instruction.source].text);
  }
}

void runParameter(Context& context) {
  const Instruction& in = context.instruction;
  uint64_t bits = 0;
  std::memcpy(&bits, context.block.grid.launch.parameters[in.immediate], bytesOf(in.scalar.result));
  std::fill_n(context.result(), context.width, truncateTo(in.scalar.result, bits));
}

void runBlockBarrier(Context& context) {
  context.requireAllLanes();
  context.wave.state = Wave::State::AtBarrier;
}

void runWaveBarrier(Context& context) {
  context.requireAllLanes();
  context.wave.syncedAt = context.block.now;
}

}  // namespace tilework::sim::amd
