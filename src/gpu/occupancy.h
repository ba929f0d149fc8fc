// How many blocks fit on a multiprocessor, and what their threads then have.
#pragma once

#include "gpu/schedule.h"

namespace tilework::gpu {

/// For a kernel that streams small tiles: limits the registers so that a multiprocessor holds all the threads it can.
/// The runtime undoes this if the assembler then spills.
void crowdMultiprocessor(Schedule& schedule, const ir::Type& tile);

/// For a kernel with roles.
class Occupancy {
 public:
  explicit Occupancy(const Schedule& schedule) : schedule_(schedule) {}

  /// The most blocks that leave each consumer thread `registers`. Without `crowd` it may be half of them.
  int blocksFor(int registers, int sharedBytes) const;
  /// The same before shared memory is laid out.
  int expectedBlocks(int registers) const;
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
