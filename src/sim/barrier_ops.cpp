// Named barriers, warp barriers, and setmaxnreg, which also makes warps wait for one another.
#include "sim/barriers.h"
#include "sim/decoder.h"

namespace tilework::sim {
namespace {

enum class Tally : uint8_t { Count, All, Any };

constexpr uint32_t kOnlyArrives = 1;
constexpr uint32_t kNegates = 2;

constexpr uint32_t kFewestRegisters = 24;
constexpr uint32_t kMostRegisters = 256;

uint32_t arrivedThreads(const NamedBarrier& barrier) { return std::popcount(barrier.arrived) * kWarpSize; }

uint32_t neededThreads(const Block& block, const NamedBarrier& barrier) {
  if (barrier.threads != 0) return barrier.threads;
  uint32_t threads = 0;
  for (const Warp& warp : block.warps) threads += warp.live != 0 ? kWarpSize : 0;
  return threads;
}

void openIfComplete(Block& block, NamedBarrier& barrier) {
  if (barrier.arrived == 0 || arrivedThreads(barrier) < neededThreads(block, barrier)) return;
  uint32_t voters = 0;
  for (const int index : Lanes{barrier.waiting}) voters += std::popcount(block.warps[index].live);
  for (const int index : Lanes{barrier.waiting}) {
    Warp& warp = block.warps[index];
    warp.knowledge.join(barrier.gathered);
    warp.barrierState = Warp::BarrierState::Released;
    warp.barrierVotes = barrier.votes;
    warp.barrierThreads = voters;
  }
  barrier = {};
}

void arrive(Context& context, NamedBarrier& barrier) {
  const Instruction& in = context.instruction;
  const auto threads = static_cast<uint32_t>(context.uniformInput(1, 32, "a barrier's thread count"));
  const uint32_t self = 1U << context.warp.index;
  if (threads % kWarpSize != 0) context.fault(kWholeWarp, "sim-barrier", "{} threads are not whole warps", threads);
  if ((barrier.arrived & self) != 0) {
    context.fault(kWholeWarp, "sim-barrier", "a warp arrives at a barrier again before it has opened");
  }
  if (barrier.arrived != 0 && barrier.threads != threads) {
    context.fault(kWholeWarp, "sim-barrier", "warps meet at one barrier with thread counts {} and {} (0 means all)",
                  barrier.threads, threads);
  }
  barrier.threads = threads;
  barrier.arrived |= self;
  context.release(barrier.gathered, context.active);
  if (!in.results.empty()) {
    for (const int lane : context.lanes()) barrier.votes += (context.input(2)[lane] ^ (in.has(kNegates) ? 1 : 0)) & 1;
  }
  if (!in.has(kOnlyArrives)) {
    barrier.waiting |= self;
    context.warp.barrierState = Warp::BarrierState::Waiting;
  }
  openIfComplete(context.block, barrier);
}

uint64_t tallyOf(const Warp& warp, Tally tally) {
  if (tally == Tally::Count) return warp.barrierVotes;
  return (tally == Tally::All ? warp.barrierVotes == warp.barrierThreads : warp.barrierVotes != 0) ? 1 : 0;
}

Step runBarrier(Context& context) {
  Warp& warp = context.warp;
  const uint64_t id = context.uniformInput(0, 32, "a barrier's number");
  if (id >= kNamedBarriers) context.fault(kWholeWarp, "sim-barrier", "there is no barrier {}", id);
  NamedBarrier& barrier = context.block.barriers[id];
  if (warp.barrierState == Warp::BarrierState::Away) arrive(context, barrier);
  if (warp.barrierState == Warp::BarrierState::Waiting) {
    if (context.blockedOn != nullptr) {
      *context.blockedOn = strf("waits at barrier {}, which has {} of {} threads", id, arrivedThreads(barrier),
                                neededThreads(context.block, barrier));
    }
    return Step::Blocked;
  }
  warp.barrierState = Warp::BarrierState::Away;
  if (!context.instruction.results.empty()) {
    const uint64_t tally = tallyOf(warp, static_cast<Tally>(context.instruction.immediate));
    for (const int lane : context.lanes()) context.result(0)[lane] = tally;
  }
  return Step::Done;
}

Step runWarpBarrier(Context& context) {
  context.synchronizeLanes();
  return Step::Done;
}

void checkRegisterRequest(const Context& context, bool raises) {
  const uint32_t wanted = context.instruction.immediate;
  const uint32_t held = context.warp.registerAllowance;
  const size_t warps = context.block.warps.size();
  const char* code = "sim-register-budget";
  if (warps % kWarpsPerGroup != 0) context.fault(kWholeWarp, code, "{} warps are not whole warp groups", warps);
  const uint64_t limit = context.block.grid.kernel.directive("maxnreg");
  if (limit * warps * kWarpSize > kRegistersPerMultiprocessor) {
    context.fault(kWholeWarp, code, "{} warps of {} registers do not fit a multiprocessor", warps, limit);
  }
  if (raises ? wanted < held : wanted > held) {
    context.fault(kWholeWarp, code, "setmaxnreg cannot {} {} registers to {}", raises ? "raise" : "lower", held,
                  wanted);
  }
}

template <bool Raises>
Step runSetMaxRegisters(Context& context) {
  checkRegisterRequest(context, Raises);
  const uint32_t wanted = context.instruction.immediate;
  const uint32_t available = context.block.spareRegisters + context.warp.registerAllowance;
  if (wanted > available) {
    if (context.blockedOn != nullptr) {
      *context.blockedOn = strf("waits for {} registers, but the block's budget leaves it {}", wanted, available);
    }
    return Step::Blocked;
  }
  context.block.spareRegisters = available - wanted;
  context.warp.registerAllowance = wanted;
  return Step::Done;
}

void decodeNamedBarrier(Decoder& decoder) {
  Instruction& out = decoder.out();
  out.run = runBarrier;
  out.convergence = Convergence::Warp;
  decoder.take("cta");
  decoder.take("aligned");
  const uint32_t variant = decoder.requireOneOf({"sync", "arrive", "red"});
  const bool reduces = variant == 2;
  if (variant == 1) out.flags = kOnlyArrives;
  const size_t id = reduces ? 1 : 0;
  const bool hasCount = variant == 1 || decoder.operandCount() == 2 * id + 2;
  decoder.expectOperands(2 * id + (hasCount ? 2 : 1));
  decoder.addInputs(id, kB32);
  out.inputs.push_back(hasCount ? decoder.value(decoder.operand(id + 1), kB32) : kZero);
  if (!reduces) return;
  out.immediate = decoder.requireOneOf({"popc", "and", "or"});
  decoder.takeType();
  decoder.addResults(0);
  if (decoder.addPredicate(decoder.operandCount() - 1)) out.flags = kNegates;
}

void decodeSetMaxRegisters(Decoder& decoder) {
  Instruction& out = decoder.out();
  out.run = decoder.requireOneOf({"dec", "inc"}) == 1 ? runSetMaxRegisters<true> : runSetMaxRegisters<false>;
  out.convergence = Convergence::Warp;
  out.immediate = decoder.integer(0);
  for (const char* word : {"sync", "aligned", "u32"}) decoder.requireOneOf({word});
  if (out.immediate < kFewestRegisters || out.immediate > kMostRegisters || out.immediate % 8 != 0) {
    decoder.malformed(strf("the count must be a multiple of 8 from {} to {}", kFewestRegisters, kMostRegisters));
  }
}

}  // namespace

void openCompleteBarriers(Block& block) {
  for (NamedBarrier& barrier : block.barriers) openIfComplete(block, barrier);
}

bool decodeBarrier(Decoder& decoder) {
  if (decoder.opcode() == "setmaxnreg") {
    decodeSetMaxRegisters(decoder);
  } else if (decoder.opcode() != "bar" && decoder.opcode() != "barrier") {
    return false;
  } else if (decoder.take("warp")) {
    decoder.requireOneOf({"sync"});
    decoder.setMembers(0);
    decoder.out().run = runWarpBarrier;
  } else if (decoder.take("cluster")) {
    decodeClusterBarrier(decoder);
  } else {
    decodeNamedBarrier(decoder);
  }
  return true;
}

}  // namespace tilework::sim
