#include "gpu/pins.h"

#include <algorithm>
#include <array>

#include "analysis/nesting.h"

namespace tilework::gpu {

using namespace ir;

namespace {

constexpr int kRegisterStep = 8;
constexpr int kFewestRegisters = 24;
constexpr int kSharedBytesStep = 128;  ///< In which a multiprocessor hands out its shared memory.

int sharedBytesFor(const Chip& chip, int blocks) {
  return chip.sharedBytesPerMultiprocessor / blocks / kSharedBytesStep * kSharedBytesStep - chip.sharedBytesReserved;
}

[[noreturn]] void refuse(const Schedule& schedule, std::string_view name, int value, const std::string& reason) {
  fail(ErrorKind::Limit, "pin-unmet", "{} cannot have {}={}: {}", schedule.fn.name, name, value, reason);
}

void enforceOccupancy(Schedule& schedule) {
  const Chip& chip = schedule.chip;
  const int blocks = schedule.pins.occupancy;
  const int threads = blocks * schedule.threads();
  if (threads > chip.threadsPerMultiprocessor) {
    refuse(schedule, "occupancy", blocks,
           strf("that is {} threads, and a multiprocessor holds {}", threads, chip.threadsPerMultiprocessor));
  }
  int registers =
      std::min(chip.registersPerMultiprocessor / threads / kRegisterStep * kRegisterStep, chip.registersPerThread);
  if (schedule.options.maxRegisters > 0) registers = std::min(registers, schedule.options.maxRegisters);
  int needed = kFewestRegisters;
  for (const Product& product : schedule.products) needed = std::max(needed, product.instructionRegisters);
  if (registers < needed)
    refuse(schedule, "occupancy", blocks, strf("a thread would have {} registers, and needs {}", registers, needed));
  if (schedule.registersAtLaunch == 0) schedule.registersAtLaunch = registers;
  // Shared memory that nothing uses keeps a further block out.
  schedule.sharedBytes = std::max(schedule.sharedBytes, sharedBytesFor(chip, blocks + 1) + kSharedBytesStep);
}

}  // namespace

void adoptPins(Schedule& schedule) {
  Function& fn = schedule.fn;
  Pins& pins = schedule.pins;
  const analysis::Nesting nesting(fn);
  bool pinsLayouts = false;
  for (const OpId id : nesting.ops()) {
    const Op& op = fn[id];
    pinsLayouts |= op.code == Opcode::Convert;
    if (op.code != Opcode::Pins) continue;
    const std::array fields{&pins.occupancy, &pins.cluster, &pins.consumerWarps, &pins.producerWarps,
                            &pins.producerRegisters};
    for (size_t i = 0; i < fields.size(); ++i) {
      if (op.attr(i) < 0) continue;
      if (*fields[i] >= 0 && *fields[i] != op.attr(i))
        throw Error(ErrorKind::User, "pin-unmet", "this contradicts an earlier pin", fn[op.location]);
      *fields[i] = op.attr(i);
    }
    std::erase(fn[nesting.regionOf(id)].ops, id);
  }
  Options& options = schedule.options;
  // A layout is for one number of warps.
  if (pinsLayouts || options.isExplicit) {
    if (pins.consumerWarps > 0 && pins.consumerWarps != options.numWarps)
      refuse(schedule, "consumer_warps", pins.consumerWarps, strf("its layouts are for {} warps", options.numWarps));
    pins.consumerWarps = options.numWarps;
  }
  if (pins.consumerWarps > 0) options.numWarps = pins.consumerWarps;
  if (pins.cluster == 1) options.overrides.disabled |= Overrides::bitOf(Transformation::Multicast);
  if (pins.cluster == 2) options.overrides.forced |= Overrides::bitOf(Transformation::Multicast);
  if (pins.producerWarps == 0) options.overrides.disabled |= Overrides::bitOf(Transformation::Pipeline);
  if (pins.producerWarps > 0 || pins.producerRegisters > 0 || pins.cluster == 2)
    options.overrides.forced |= Overrides::bitOf(Transformation::Producer);
}

int sharedBytesLimit(const Schedule& schedule) {
  const int blocks = schedule.pins.occupancy;
  return blocks > 1 ? sharedBytesFor(schedule.chip, blocks) : schedule.chip.sharedBytesPerBlock;
}

void enforcePins(Schedule& schedule) {
  const Pins& pins = schedule.pins;
  const bool hasProducer = !schedule.rings.empty();
  const auto hasNoProducer = "it has no producer, which needs Hopper and loads that feed a tl.dot and can run ahead";
  if (schedule.threads() > schedule.chip.threadsPerBlock)
    refuse(schedule, "consumer_warps", pins.consumerWarps, "that leaves no room in a block for the producer");
  if (pins.occupancy > 0) enforceOccupancy(schedule);
  if (pins.cluster == 2 && !schedule.isPaired())
    refuse(schedule, "cluster", 2, "neighbouring programs have no load by TMA that they could share");
  if (pins.producerWarps > 0 && !hasProducer) refuse(schedule, "producer_warps", pins.producerWarps, hasNoProducer);
  if (pins.producerRegisters > 0 && (!hasProducer || schedule.roles[1].registers != pins.producerRegisters)) {
    refuse(schedule, "producer_registers", pins.producerRegisters,
           hasProducer ? "only whole warp groups trade registers, without maxnreg, and a producer can only give some up"
                       : hasNoProducer);
  }
}

}  // namespace tilework::gpu
