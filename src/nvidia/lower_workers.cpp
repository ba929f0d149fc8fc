// The warps beyond an explicit kernel's own wait at the block's barrier until a fork opens it. They look in the mailbox
// for the fork's number, run their part of it, and meet the kernel's warps at the barrier again.
#include <algorithm>

#include "nvidia/ptx_lowering.h"

namespace tilework::nvidia {

using namespace ir;
using namespace gpu;

namespace {
constexpr int kNoMoreForks = -1;
}

Value PtxLowering::mailboxSlot(int slot) {
  return b.withConstant(Opcode::Add, sharedMemory(), schedule.forks.mailboxOffset + slot * Forks::kSlotBytes);
}

void PtxLowering::writeMailbox(int slot, Value scalar) {
  const int bits = bitsOf(b.fn.element(scalar));
  const Value word =
      b.cast(Opcode::ZExt, b.cast(Opcode::Bitcast, scalar, intOfBits(bits)), intOfBits(std::max(bits, 32)));
  storeShared(Transfer::Vector, mailboxSlot(slot), {word}, b.compare(Predicate::Eq, threadInBlock(), b.i32(0)));
}

Value PtxLowering::readMailbox(int slot, Scalar type) {
  Value word = loadShared(Transfer::Vector, mailboxSlot(slot), intOfBits(std::max(bitsOf(type), 32)), 1)[0];
  // The assembler keeps what all lanes agree on in uniform registers, if it can tell.
  if (bitsOf(type) <= 32) word = b.compute("shfl.sync.idx.b32 $0, $1, 0, 31, -1;", Scalar::I32, {word});
  return b.cast(Opcode::Bitcast, b.cast(Opcode::Trunc, word, intOfBits(bitsOf(type))), type);
}

void PtxLowering::meetWorkers() {
  // Memory may pass from threads on one side to the copy engine on the other.
  if (!schedule.tensorMaps.empty()) publishShared();
  ptx_.machine("barrier.sync 0;");
}

void PtxLowering::tradeRegisters(int from, int to) {
  if (schedule.roles[0].registers == 0 || from == to) return;
  ptx_.machine(strf("setmaxnreg.{}.sync.aligned.u32 {};", to > from ? "inc" : "dec", to));
}

void PtxLowering::fork(const Op& op) {
  if (!schedule.forks.runsOnce) writeMailbox(0, b.i32(op.attr(0)));
  for (int i = 0; i < std::ssize(op.operands); ++i) writeMailbox(1 + i, scalarOf(op.operands[i]));
  meetWorkers();
  tradeRegisters(role().registers, schedule.forks.ownRegisters[op.attr(0)]);
}

void PtxLowering::rejoin(const Op& op) {
  meetWorkers();
  tradeRegisters(schedule.forks.ownRegisters[op.attr(0)], role().registers);
}

/// All warps of a group must trade registers in one instruction, so workers part by group first.
void PtxLowering::runWorkersOf(int fork, size_t first) {
  const std::vector<Role>& roles = schedule.roles;
  while (first < roles.size() && roles[first].fork < fork) ++first;
  const auto isInFork = [&](size_t index) { return index < roles.size() && roles[index].fork == fork; };
  b.location = schedule.forks.locations[fork];
  if (!isInFork(first)) return meetWorkers();
  const int groupWarps = schedule.chip.warpsPerGroup;
  const int endWarp = roles[first].firstWarp + std::max(roles[first].team.warps, groupWarps);
  size_t end = first;
  while (isInFork(end) && roles[end].firstWarp < endWarp) ++end;

  const auto runGroup = [&] {
    tradeRegisters(Forks::kIdleRegisters, roles[first].registers);
    for (size_t index = first; index < end; ++index) {
      const Value place = b.withConstant(Opcode::Sub, warpInBlock(), roles[index].firstWarp);
      const auto run = [&] { lowerRole(index); };
      roles[index].team.warps >= groupWarps
          ? run()
          : b.ifThen(b.compare(Predicate::LtU, place, b.i32(roles[index].team.warps)), run);
    }
    b.location = schedule.forks.locations[fork];
    meetWorkers();
    tradeRegisters(roles[first].registers, Forks::kIdleRegisters);
    return Values{};
  };
  const auto runOthers = [&] {
    runWorkersOf(fork, end);
    return Values{};
  };
  if (endWarp * schedule.chip.lanes == schedule.threads()) return void(runGroup());
  b.ifElse(b.compare(Predicate::LtU, warpInBlock(), b.i32(endWarp)), runGroup, runOthers);
}

void PtxLowering::awaitForks() {
  b.location = schedule.forks.locations.front();
  tradeRegisters(schedule.registersAtLaunch, Forks::kIdleRegisters);
  if (schedule.forks.runsOnce) {
    meetWorkers();
    return runWorkersOf(0, 1);
  }
  const auto nextFork = [&] {
    meetWorkers();
    return Values{readMailbox(0, Scalar::I32)};
  };
  const Values initial = nextFork();
  const RegionId test = b.makeRegion({Scalar::I32}, [&](const Values& number) {
    return Values{b.compare(Predicate::Ne, number[0], b.i32(kNoMoreForks))};
  });
  const RegionId body = b.makeRegion({Scalar::I32}, [&](const Values& number) {
    for (int fork = 0; fork < std::ssize(schedule.forks.ownRegisters); ++fork)
      b.ifThen(b.compare(Predicate::Eq, number[0], b.i32(fork)), [&] { runWorkersOf(fork, 1); });
    return nextFork();
  });
  b.fn[b.create(Opcode::While, initial, {Scalar::I32})].regions = {test, body};
}

void PtxLowering::dispatchRoles() {
  if (!schedule.options.isExplicit) return Lowering::dispatchRoles();
  const auto runWorkers = [&] {
    awaitForks();
    return Values{};
  };
  const auto runKernel = [&] {
    tradeRegisters(schedule.registersAtLaunch, schedule.roles[0].registers);
    lowerRole(0);
    if (!schedule.forks.runsOnce) {
      writeMailbox(0, b.i32(kNoMoreForks));
      meetWorkers();
    }
    return Values{};
  };
  b.ifElse(b.compare(Predicate::GeU, warpInBlock(), b.i32(schedule.roles[0].team.warps)), runWorkers, runKernel);
}

}  // namespace tilework::nvidia
