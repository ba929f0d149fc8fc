// mbarrier objects. Their state lives beside shared memory, which holds only a mark that they are initialised.
//
// A wait names its phase by parity alone, so it is right only if the barrier is in that phase or the next, however the
// warps are scheduled. Both ends of that window are checked against what is known, not against this run's timing.
#include <cstring>
#include <utility>

#include "sim/barriers.h"
#include "sim/decoder.h"

namespace tilework::sim {
namespace {

constexpr uint64_t kInitializedMark = 0x72656972'7261626D;
constexpr uint32_t kMaxCount = (1U << 20) - 1;

constexpr uint32_t kExpectsBytes = 1;
constexpr uint32_t kBlocks = 2;

void requireSuitable(const Context& context, Location location, int lane) {
  if (location.space != Space::Shared) context.fault(lane, "sim-mbarrier", "an mbarrier must be in shared memory");
  context.requireAligned(location, sizeof(uint64_t), lane);
}

/// For the operations that work only on a block's own mbarriers.
uint32_t ownAddress(const Context& context, int lane) {
  const Location location = context.location(0, lane);
  requireSuitable(context, location, lane);
  if (location.remote != nullptr) context.fault(lane, "sim-cluster", "another block's mbarrier can only be signalled");
  return static_cast<uint32_t>(location.address);
}

uint32_t countOf(const Context& context, int lane, uint32_t least) {
  const auto count = static_cast<uint32_t>(context.input(0)[lane]);
  if (count < least || count > kMaxCount) context.fault(lane, "sim-mbarrier", "the count {} is out of range", count);
  return count;
}

bool knowsOfWait(const VectorClock& clock, const Access& wait) {
  for (int offset = 0; offset < kAgentsPerWarp; ++offset) {
    if (clock.at(threadAgent(wait.warp, offset)) >= wait.time) return true;
  }
  return false;
}

void completePhaseIfDue(const Context& context, Mbarrier& barrier, int lane) {
  if (barrier.pending != 0 || barrier.pendingBytes != 0) return;
  for (const Access& wait : barrier.waits) {
    if (knowsOfWait(barrier.gathered.finished, wait)) continue;
    context.faultWith(lane, "sim-mbarrier-phase",
                      strf("phase {} of an mbarrier can complete before a wait for the one before has seen it, which "
                           "would then hang",
                           barrier.phase),
                      "the wait", wait);
  }
  barrier.waits.clear();
  barrier.gathered.finished.advance(barrier.agent, context.now());
  barrier.released = barrier.gathered;
  barrier.previousCompletedAt = std::exchange(barrier.completedAt, context.now());
  barrier.pending = barrier.expected;
  ++barrier.phase;
}

void countArrivals(const Context& context, Mbarrier& barrier, int lane, uint32_t count) {
  if (count > barrier.pending) {
    context.fault(lane, "sim-mbarrier", "{} arrivals meet an mbarrier that awaits {}, and {} bytes, in phase {}", count,
                  barrier.pending, barrier.pendingBytes, barrier.phase);
  }
  barrier.pending -= count;
  completePhaseIfDue(context, barrier, lane);
}

void setMark(const Context& context, uint32_t address, uint64_t mark, int lane) {
  context.store({Space::Shared, address}, sizeof(mark), AccessKind::Store, lane, &mark);
}

Step runInit(Context& context) {
  Block& block = context.block;
  for (const int lane : context.lanes()) {
    const uint32_t address = ownAddress(context, lane);
    const uint32_t count = countOf(context, lane, 1);
    setMark(context, address, kInitializedMark, lane);
    const auto [entry, isNew] = block.mbarriers.try_emplace(address);
    Mbarrier& barrier = entry->second;
    if (isNew) barrier.agent = block.cluster.unusedAgent++;
    barrier = {.agent = barrier.agent, .expected = count, .pending = count, .lastCopy = barrier.lastCopy};
  }
  return Step::Done;
}

Step runInvalidate(Context& context) {
  for (const int lane : context.lanes()) {
    mbarrierAt(context, context.location(0, lane), lane);
    setMark(context, ownAddress(context, lane), ~uint64_t{0}, lane);
  }
  return Step::Done;
}

Step runArrive(Context& context) {
  const bool expectsBytes = context.instruction.has(kExpectsBytes);
  const Mbarrier* informed = nullptr;
  for (const int lane : context.lanes()) {
    Mbarrier& barrier = mbarrierAt(context, context.location(0, lane), lane);
    if (std::exchange(informed, &barrier) != &barrier) barrier.gathered.join(context.warp.knowledge);
    barrier.gathered.finished.advanceLanes(context.warp.id, 1U << lane, context.now());
    const uint32_t count = countOf(context, lane, expectsBytes ? 0 : 1);
    if (expectsBytes) barrier.pendingBytes += count;
    context.result(0)[lane] = barrier.phase;
    countArrivals(context, barrier, lane, expectsBytes ? 1 : count);
  }
  return Step::Done;
}

Step runExpectBytes(Context& context) {
  for (const int lane : context.lanes()) {
    Mbarrier& barrier = mbarrierAt(context, context.location(0, lane), lane);
    barrier.pendingBytes += countOf(context, lane, 0);
    completePhaseIfDue(context, barrier, lane);
  }
  return Step::Done;
}

bool hasPassed(const Context& context, const Mbarrier& barrier, int lane) {
  return ((barrier.phase ^ context.input(0)[lane]) & 1) != 0;
}

void acquire(Context& context, Mbarrier& barrier, int lane) {
  if (context.instruction.has(kBlocks)) {
    if (context.warp.knowledge.finished.at(barrier.agent) < barrier.previousCompletedAt) {
      context.fault(lane, "sim-mbarrier-phase",
                    "a wait for phase {} of an mbarrier could pass too early: the warp does not know that phase {} has "
                    "completed",
                    barrier.phase - 1, barrier.phase - 2);
    }
    barrier.waits.push_back(context.accessRecord(AccessKind::AtomicLoad, lane));
  }
  context.warp.knowledge.join(barrier.released);
}

/// Lanes usually name one barrier together, so only the first of a run is looked at closely.
template <typename Visit>
void forEachWaitedBarrier(Context& context, Visit visit) {
  Mbarrier* barrier = nullptr;
  uint32_t address = 0;
  for (const int lane : context.lanes()) {
    const uint32_t previous = std::exchange(address, ownAddress(context, lane));
    const bool isNew = barrier == nullptr || address != previous;
    if (isNew) barrier = &mbarrierAt(context, context.location(0, lane), lane);
    visit(*barrier, lane, isNew);
  }
}

/// A wait in a loop of its own blocks instead of failing, which lets a deadlock be recognised.
Step runWait(Context& context) {
  bool failed = false;
  forEachWaitedBarrier(context, [&](const Mbarrier& barrier, int lane, bool) {
    if (hasPassed(context, barrier, lane)) return;
    if (!std::exchange(failed, true) && context.blockedOn != nullptr) {
      *context.blockedOn =
          strf("waits for the mbarrier at {:#x}, whose phase {} lacks {} of {} arrivals and {} bytes",
               ownAddress(context, lane), barrier.phase, barrier.pending, barrier.expected, barrier.pendingBytes);
    }
  });
  if (failed && context.instruction.has(kBlocks)) return Step::Blocked;
  context.warp.polled |= failed;
  forEachWaitedBarrier(context, [&](Mbarrier& barrier, int lane, bool isNew) {
    const bool passed = hasPassed(context, barrier, lane);
    if (passed && isNew) acquire(context, barrier, lane);
    context.result(0)[lane] = passed ? 1 : 0;
  });
  return Step::Done;
}

}  // namespace

Mbarrier& mbarrierAt(Context& context, Location location, int lane) {
  requireSuitable(context, location, lane);
  const std::byte* mark = context.access(location, sizeof(uint64_t), AccessKind::AtomicLoad, lane);
  auto& barriers = context.ownerOf(location).mbarriers;
  const auto found = barriers.find(static_cast<uint32_t>(location.address));
  if (found == barriers.end() || std::memcmp(mark, &kInitializedMark, sizeof(uint64_t)) != 0) {
    context.fault(lane, "sim-mbarrier", "the mbarrier at {} is not initialised, or has been overwritten",
                  context.describeAddress(location));
  }
  return found->second;
}

void completeBytes(Context& context, Location location, int lane, uint64_t bytes) {
  Mbarrier& barrier = mbarrierAt(context, location, lane);
  // Bytes may come before the phase's expect_tx, but not before the phase.
  if (location.remote != nullptr && context.warp.knowledge.finished.at(barrier.agent) < barrier.completedAt) {
    context.fault(
        lane, "sim-mbarrier-phase",
        "a bulk copy could signal the mbarrier at {} too early: the warp does not know that phase {} has completed",
        context.describeAddress(location), barrier.phase - 1);
  }
  context.release(barrier.gathered, 1U << lane);
  barrier.lastCopy = context.accessRecord(AccessKind::BulkWrite, lane, barrier.agent);
  barrier.pendingBytes -= static_cast<int64_t>(bytes);
  completePhaseIfDue(context, barrier, lane);
}

void arriveAfterCopies(Context& context, bool counts) {
  const Mbarrier* informed = nullptr;
  for (const int lane : context.lanes()) {
    Mbarrier& barrier = mbarrierAt(context, context.location(0, lane), lane);
    if (std::exchange(informed, &barrier) != &barrier) barrier.gathered.join(context.warp.knowledge);
    barrier.gathered.finished.advance(context.engine(Engine::Copies), context.now());
    if (counts) countArrivals(context, barrier, lane, 1);
  }
}

bool decodeMbarrier(Decoder& decoder) {
  if (decoder.opcode() != "mbarrier") return false;
  Instruction& out = decoder.out();
  const Space space = decoder.takeSpace();
  decoder.takeType();
  decoder.takeOneOf({"cta", "cluster"});
  if (decoder.take("arrive")) {
    out.run = runArrive;
    decoder.take("release");
    decoder.takeFlag("expect_tx", kExpectsBytes);
    decoder.addResults(0);
    decoder.addAddress(1, space);
    const bool hasCount = decoder.operandCount() > 2 || out.has(kExpectsBytes);
    decoder.addInputs(hasCount ? decoder.operand(2) : ptx::Operand{.kind = ptx::Operand::Kind::Integer, .bits = 1},
                      kB32);
  } else if (decoder.takeOneOf({"try_wait", "test_wait"})) {
    out.run = runWait;
    decoder.take("acquire");
    decoder.take("parity");  // The state that an arrival returns is its phase, so it serves as a parity.
    decoder.addResults(0);
    decoder.addAddress(1, space);
    decoder.addInputs(2, kB32);
    if (decoder.isRetriedUntilTrue()) out.flags = kBlocks;
  } else {
    out.run = std::array{runInit, runInvalidate, runExpectBytes}[decoder.requireOneOf({"init", "inval", "expect_tx"})];
    decoder.take("relaxed");
    decoder.addAddress(0, space);
    if (out.run != runInvalidate) decoder.addInputs(1, kB32);
  }
  return true;
}

}  // namespace tilework::sim
