// The barrier of a cluster, which counts threads and not warps, and addresses in its other blocks.
#include <algorithm>
#include <utility>

#include "sim/context.h"
#include "sim/decoder.h"

namespace tilework::sim {
namespace {

/// Threads that have exited are not waited for.
int missingThreads(const Cluster& cluster) {
  int missing = 0;
  for (const auto& block : cluster.blocks) {
    for (const Warp& warp : block->warps) missing += std::popcount(warp.live & ~warp.clusterArrived);
  }
  return missing;
}

void open(Cluster& cluster) {
  cluster.barrier.gathered.finished.advance(cluster.barrier.agent, cluster.now);
  cluster.barrier.released = cluster.barrier.gathered;
  for (const auto& block : cluster.blocks) {
    for (Warp& warp : block->warps) warp.clusterReleased = std::exchange(warp.clusterArrived, 0);
  }
}

Step runArrive(Context& context) {
  Warp& warp = context.warp;
  if (const LaneMask again = context.active & (warp.clusterArrived | warp.clusterReleased)) {
    context.fault(*Lanes{again}, "sim-barrier", "a thread arrives at the cluster's barrier twice with no wait between");
  }
  warp.clusterArrived |= context.active;
  context.release(context.block.cluster.barrier.gathered, context.active);
  return Step::Done;
}

Step runWait(Context& context) {
  Warp& warp = context.warp;
  Cluster& cluster = context.block.cluster;
  if (const LaneMask absent = context.active & ~(warp.clusterArrived | warp.clusterReleased)) {
    context.fault(*Lanes{absent}, "sim-barrier", "a thread waits at the cluster's barrier without having arrived");
  }
  if ((context.active & warp.clusterArrived) != 0) {
    if (const int missing = missingThreads(cluster)) {
      if (context.blockedOn != nullptr) {
        *context.blockedOn = strf("waits at the cluster's barrier, which lacks {} threads", missing);
      }
      return Step::Blocked;
    }
    open(cluster);
  }
  warp.clusterReleased &= ~context.active;
  warp.knowledge.join(cluster.barrier.released);
  return Step::Done;
}

/// A rank that the cluster lacks is a fault only when the address is used.
uint64_t withRank(const Instruction&, uint64_t address, uint64_t rank, uint64_t) {
  constexpr uint64_t kRankMask = 0xFF;
  return (address & ~(kRankMask << kRankShift)) | std::min(lowBits(rank, 32), kRankMask) << kRankShift;
}

}  // namespace

void decodeClusterBarrier(Decoder& decoder) {
  Instruction& out = decoder.out();
  const bool waits = decoder.requireOneOf({"arrive", "wait"}) == 1;
  out.run = waits ? runWait : runArrive;
  decoder.take(waits ? "acquire" : "release");
  if (decoder.take("aligned")) out.convergence = Convergence::Warp;
  decoder.expectOperands(0);
}

bool decodeMapa(Decoder& decoder) {
  if (decoder.opcode() != "mapa") return false;
  decoder.take("shared::cluster");
  decoder.addScalarOperands({decoder.takeType(), kB32});
  decoder.out().run = runBitsFunction;
  decoder.out().bitsFunction = withRank;
  return true;
}

}  // namespace tilework::sim
