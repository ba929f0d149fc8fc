#include <gtest/gtest.h>

#include <numeric>

#include "sim/harness.h"

namespace tilework::sim {
namespace {

const std::string kMeet = "barrier.cluster.arrive; barrier.cluster.wait;";
const std::string kPart = "barrier.cluster.arrive.release; barrier.cluster.wait.acquire;";

/// %r30 is the block's rank, and %r31 the address of the other block's shared memory.
Fragment pairs(const std::string& body, int threads = 32, uint32_t blocks = 2) {
  return {"mov.u32 %r30, %cluster_ctarank; xor.b32 %r31, %r30, 1; mapa.shared::cluster.u32 %r31, %smem, %r31;" + body,
          threads, blocks, ".reqnctapercluster 2"};
}

const std::string kFreeHere = "@%p1 mbarrier.arrive.shared::cluster.b64 _, [%r9+1032];";
const std::string kFreeThere = "@%p1 mbarrier.arrive.shared::cluster.b64 _, [%r31+1032];";

/// Four times, thread 0 of each block loads half of 64 words into both blocks. Warp 1 sums them, two to a lane, and
/// stores the sums from word 512 on. The producer's other lanes go straight to the last barrier.
Fragment multicastRing(int arrivals = 2, const std::string& free = kFreeHere + kFreeThere) {
  return pairs("@%first mbarrier.init.shared.b64 [%smem+1024], 1; @%first mbarrier.init.shared.b64 [%smem+1032], " +
                   std::to_string(arrivals) + "; fence.mbarrier_init.release.cluster;" + kMeet + R"(
      mov.b32 %r1, 0; mov.b32 %r5, 0; setp.ne.u32 %p0, %w, 0; @%p0 bra consume; @!%first bra end;
      produce: xor.b32 %r2, %r1, 1;)" +
                   waitFor("%smem+1032", "%r2") + R"(
      mbarrier.arrive.expect_tx.shared.b64 _, [%smem+1024], 256;
      mad.lo.u32 %r3, %r30, 128, %smem; mad.lo.u32 %r4, %r1, 2, %r30; shl.b32 %r4, %r4, 5; mov.b16 %h0, 3;
      cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
          [%r3], [%map, {%r4}], [%smem+1024], %h0;
      add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 4; @%p0 bra produce; bra end;
      consume:)" + waitFor("%smem+1024", "%r1") +
                   R"(
      ld.shared.b32 %r3, [%slot+-128]; ld.shared.b32 %r4, [%slot]; add.u32 %r5, %r5, %r3; add.u32 %r5, %r5, %r4;
      fence.proxy.async; bar.warp.sync -1; elect.sync _|%p1, -1; mapa.shared::cluster.u32 %r9, %smem, %r30;)" +
                   free + R"(add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 4; @%p0 bra consume;
      mov.u32 %r6, %ctaid.x; mad.wide.u32 %d0, %r6, 128, %mine; st.global.b32 [%d0+1920], %r5;
      end:)" + kPart,
               64, 4);
}

/// The map points into the fragment's data, so the fragment may be moved afterwards but not copied.
Fragment& withMap(Fragment& fragment) {
  std::iota(fragment.data.begin(), fragment.data.begin() + 256, 0);
  fragment.map = encodeTensorMap({reinterpret_cast<uint64_t>(fragment.data.data()), 4, 1, 0, {256}, {}, {32}});
  return fragment;
}

void expectRingFault(Fragment ring, const std::string& part, const std::string& replacement, const std::string& code,
                     const std::string& text) {
  ring.body.replace(ring.body.find(part), part.size(), replacement);
  expectFault(std::move(withMap(ring)), code, text);
}

TEST(SimClusters, MulticastFillsBothBlocks) {
  Fragment ring = multicastRing();
  ASSERT_EQ(withMap(ring).fault(), "") << ring.report;
  for (uint32_t index = 0; index < 128; ++index) EXPECT_EQ(ring.data[512 + index], 8 * (index % 32) + 32 * 28) << index;
}

TEST(SimClusters, ASlotMustBeFreedInBothBlocks) {
  expectRingFault(multicastRing(), kFreeThere, "", "sim-deadlock", "block (1, 0, 0)");
  expectRingFault(multicastRing(1), kFreeThere, "", "sim-shared-race", "of block (");
  expectRingFault(multicastRing(2, kFreeHere), "ld.shared.b32 %r3",
                  "elect.sync _|%p1, -1;" + kFreeThere + "ld.shared.b32 %r3", "sim-shared-race", "of block (");
  expectRingFault(multicastRing(), "bar.warp.sync -1;", "", "sim-shared-race", "bulk copy's write");
}

TEST(SimClusters, TheRingNeedsBothBarriers) {
  expectRingFault(multicastRing(), kMeet, "bar.sync 0;", "sim-cluster", "may not have started");
  expectRingFault(multicastRing(), kPart, "", "sim-cluster", "block (");
}

TEST(SimClusters, MulticastMasks) {
  expectRingFault(multicastRing(), "%h0, 3", "%h0, 7", "sim-cluster", "mask 0x7");
  expectRingFault(multicastRing(), "%h0, 3", "%h0, 1", "sim-deadlock", "0 of 1 arrivals and 256 bytes");
}

TEST(SimClusters, AnMbarrierIsInitialisedBeforeOthersSignalIt) {
  const std::string init = "@%first mbarrier.init.shared.b64 [%smem], 1;";
  const std::string signal = "@%first mbarrier.arrive.shared::cluster.b64 _, [%r31];";
  expectFault(pairs(init + kMeet + signal + kPart), "");
  expectFault(pairs(kMeet + init + signal + kPart), "sim-mbarrier", "not initialised");
  expectFault(pairs(kMeet + init + "setp.eq.and.u32 %first, %r30, 0, %first;" + signal + kPart), "sim-shared-race");
}

TEST(SimClusters, ABlockOutlivesItsVisitors) {
  // Whichever block the simulator runs first, the fault is found.
  for (const char* visitor : {"0", "1"}) {
    const Fragment visit = pairs(kMeet + "setp.eq.and.u32 %p0, %r30, " + visitor +
                                 ", %first; @%p0 st.shared::cluster.b32 [%r31], 1;" + kPart);
    expectNeeded(visit, kPart, "sim-cluster");
  }
}

TEST(SimClusters, BytesMustNotReachAnEarlierPhase) {
  const auto send = [](const std::string& offset) {
    return "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r31+" + offset +
           "], [%data], 16, [%r31];";
  };
  const auto receive = [](const std::string& parity) {
    return "@%p1 mbarrier.arrive.expect_tx.shared.b64 _, [%smem], 16; @!%p1 bra skip" + parity + ";" +
           waitFor("%smem", parity) + "skip" + parity + ":";
  };
  const std::string between = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;";
  expectNeeded(pairs("setp.eq.and.u32 %p0, %r30, 0, %first; setp.eq.and.u32 %p1, %r30, 1, %first;"
                     "@%first mbarrier.init.shared.b64 [%smem], 1;" +
                     kMeet + send("16") + receive("0") + between + send("32") + receive("1") + kPart),
               between, "sim-mbarrier-phase");
}

TEST(SimClusters, AddressesCarryTheRank) {
  Fragment fragment =
      pairs(R"(mov.u32 %r0, %ctaid.x; mad.wide.u32 %d0, %r0, 16, %data; st.shared.b32 [smem], %r0;)" + kMeet + R"(
      ld.shared::cluster.b32 %r1, [%r31]; mov.u32 %r2, %clusterid.x; mov.u32 %r3, %nclusterid.x;
      st.global.v4.b32 [%d0], {%smem, %r1, %r2, %r3};)" +
                kPart,
            1, 4);
  ASSERT_EQ(fragment.fault(), "") << fragment.report;
  fragment.data.resize(16);
  EXPECT_EQ(fragment.data,
            (std::vector<uint32_t>{0x400, 1, 0, 2, 0x1000400, 0, 0, 2, 0x400, 3, 1, 2, 0x1000400, 2, 1, 2}));
  expectFault(pairs(kMeet + "st.shared.b32 [%r31], 0;"), "sim-cluster", "not .shared::cluster");
  expectFault(pairs("mapa.shared::cluster.u32 %r0, %smem, 2; st.shared::cluster.b32 [%r0], 0;"), "sim-out-of-range");
}

TEST(SimClusters, TheBarrierCountsThreads) {
  expectFault(pairs("@%first ret;" + kMeet + kMeet), "");
  expectFault(pairs("barrier.cluster.wait;"), "sim-barrier", "without having arrived");
  expectFault(pairs("barrier.cluster.arrive;" + kMeet), "sim-barrier", "twice");
  expectFault(pairs("setp.eq.u32 %p0, %w, 0; @%p0 bar.sync 0;" + kMeet, 64), "sim-deadlock", "lacks 64 threads");
}

TEST(SimClusters, Launches) {
  expectFault(pairs("", 32, 3), "sim-invalid-launch", "no multiple");
  expectFault({"", 32, 16, ".reqnctapercluster 16"}, "sim-invalid-launch", "at most 8");
  expectFault({"", 32, 2, ".reqnctapercluster 1, 2"}, "sim-unsupported");
  expectFault({kMeet, 1024, 8, ".reqnctapercluster 8, 1, 1"}, "");
}

}  // namespace
}  // namespace tilework::sim
