// How many blocks of a kernel with roles fit on a multiprocessor, and what their threads then have.
#pragma once

#include "gpu/schedule.h"

namespace tilework::gpu {

class Occupancy {
 public:
  explicit Occupancy(const Schedule& schedule) : schedule_(schedule) {}

  /// The most blocks that leave each consumer thread `registers`.
  int blocksFor(int registers, int sharedBytes) const;
  /// Sets the registers at launch, and what each role trades them for.
  static void shareRegisters(Schedule& schedule, int blocks);

 private:
  bool trades() const;
  int producerNeeds() const;
  int atLaunch(int blocks) const;
  int forConsumer(int blocks) const;

  const Schedule& schedule_;
};

}  // namespace tilework::gpu
