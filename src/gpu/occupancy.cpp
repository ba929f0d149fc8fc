#include "gpu/occupancy.h"

#include <algorithm>

namespace tilework::gpu {

namespace {

constexpr int kRegisterStep = 8;
constexpr int kMostBlocks = 4;

int share(int registers, int threads) { return registers / threads / kRegisterStep * kRegisterStep; }

}  // namespace

void crowdMultiprocessor(Schedule& schedule, const ir::Type& tile) {
  const int registers = share(schedule.chip.registersPerMultiprocessor, schedule.chip.threadsPerMultiprocessor);
  if (2 * tile.size() > int64_t{registers} * schedule.threads() || schedule.options.maxRegisters > 0) return;
  if (schedule.pins.occupancy > 0) return;
  if (!schedule.chooses(Transformation::Crowd, !schedule.options.hints.hasFewPrograms)) return;
  schedule.registersAtLaunch = registers;
  schedule.remark({}, strf("limited to {} registers, so that more blocks fit", registers));
}

bool Occupancy::trades() const {
  const int group = schedule_.chip.warpsPerGroup;
  return schedule_.roles[0].team.warps % group == 0 && schedule_.roles[1].team.warps == group;
}

int Occupancy::producerNeeds() const {
  if (schedule_.pins.producerRegisters > 0) return schedule_.pins.producerRegisters;
  return !schedule_.roles[1].oneThread ? 56 : schedule_.isPaired() ? 40 : 24;
}

int Occupancy::atLaunch(int blocks) const {
  return share(schedule_.chip.registersPerMultiprocessor / blocks, schedule_.threads());
}

int Occupancy::forConsumer(int blocks) const {
  if (!trades()) return atLaunch(blocks);
  return share(atLaunch(blocks) * schedule_.threads() - producerNeeds() * schedule_.roles[1].team.threads(),
               schedule_.roles[0].team.threads());
}

int Occupancy::blocksFor(int registers, int sharedBytes) const {
  if (schedule_.pins.occupancy > 0) return schedule_.pins.occupancy;
  const Chip& chip = schedule_.chip;
  int blocks = std::clamp(chip.sharedBytesPerMultiprocessor / (sharedBytes + chip.sharedBytesReserved), 1, kMostBlocks);
  // The assembler wants each instruction to fit in the registers that a thread starts with.
  int forOneProduct = 0;
  for (const Product& product : schedule_.products)
    forOneProduct = std::max(forOneProduct, product.instructionRegisters);
  while (blocks > 1 &&
         (forConsumer(blocks) < std::min(registers, chip.registersPerThread) || atLaunch(blocks) < forOneProduct))
    --blocks;
  // A lone warp group would leave the tensor cores idle whenever it did anything else.
  const int fewer = (blocks + 1) / 2;
  const bool keepsBusy = fewer * schedule_.roles[0].team.warps > chip.warpsPerGroup;
  return keepsBusy && !schedule_.options.allows(Transformation::Crowd) ? fewer : blocks;
}

int Occupancy::expectedBlocks(int registers) const {
  int bytes = 0;
  for (const Buffer& buffer : schedule_.buffers) {
    const bool isInLoop = buffer.ring >= 0 && schedule_.rings[buffer.ring].isInLoop;
    bytes += buffer.slotBytes() * (isInLoop ? std::clamp(schedule_.options.numStages, 2, 3) : 2);
  }
  return blocksFor(registers, bytes);
}

void Occupancy::shareRegisters(Schedule& schedule, int blocks) {
  constexpr int kHeadroom = 40;
  const Occupancy occupancy(schedule);
  Role& consumer = schedule.roles[0];
  Role& producer = schedule.roles[1];
  const int atLaunch = occupancy.atLaunch(blocks);
  const int most = share(schedule.chip.registersPerThread, 1) - kRegisterStep;
  if (!occupancy.trades() || atLaunch >= most || atLaunch <= occupancy.producerNeeds() ||
      schedule.options.maxRegisters > 0)
    return;
  schedule.registersAtLaunch = atLaunch;
  // A producer that copies with its own threads makes good use of what the consumer can spare.
  const bool spares = !producer.oneThread && schedule.options.allows(Transformation::Crowd);
  const int enough = spares ? std::max(share(schedule.consumerRegisters + kHeadroom, 1), atLaunch) : most;
  consumer.registers = std::min({occupancy.forConsumer(blocks), most, enough});
  const int left = atLaunch * schedule.threads() - consumer.registers * consumer.team.threads();
  producer.registers = std::min(share(left, producer.team.threads()), atLaunch);
  if (schedule.pins.producerRegisters > 0) producer.registers = schedule.pins.producerRegisters;
}

}  // namespace tilework::gpu
