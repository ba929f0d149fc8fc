#include <gtest/gtest.h>

#include <numeric>
#include <thread>

#include "sim/harness.h"

namespace tilework::sim {
namespace {

/// Runs one warp, and expects each lane to leave `expected(lane)` in %r0.
void checkLanes(const std::string& code, uint32_t (*expected)(uint32_t)) {
  Fragment fragment{code + "; st.global.b32 [%mine], %r0;"};
  ASSERT_EQ(fragment.fault(), "") << fragment.report;
  for (uint32_t lane = 0; lane < 32; ++lane) EXPECT_EQ(fragment.data[lane], expected(lane)) << code << ", " << lane;
}

TEST(SimExecution, LanesExchangeValues) {
  checkLanes("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1", [](uint32_t lane) { return lane ^ 5; });
  checkLanes("shfl.sync.up.b32 %r0, %t, 3, 0, -1", [](uint32_t lane) { return lane < 3 ? lane : lane - 3; });
  checkLanes("shfl.sync.down.b32 %r0, %t, 2, 0x181F, -1", [](uint32_t lane) { return lane % 8 < 6 ? lane + 2 : lane; });
  checkLanes("shfl.sync.idx.b32 %r0, %t, 1, 0x101F, -1", [](uint32_t lane) { return lane / 16 * 16 + 1; });
  checkLanes("vote.sync.ballot.b32 %r0, !%first, -1", [](uint32_t) { return 0xFFFFFFFEU; });
  checkLanes("redux.sync.add.s32 %r0, %t, -1", [](uint32_t) { return 496U; });
  checkLanes("elect.sync _|%p0, -1; selp.b32 %r0, 1, 0, %p0", [](uint32_t lane) { return lane == 0 ? 1U : 0U; });
  checkLanes("bar.red.popc.u32 %r0, 0, !%first", [](uint32_t) { return 31U; });
}

TEST(SimExecution, DivergentLanesMeetAgain) {
  checkLanes(R"(mov.b32 %r1, 0;
      loop: add.u32 %r1, %r1, 3; setp.lt.u32 %p0, %r1, %t; @%p0 bra loop;
      @%first bra aside;
      back: shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1; bra end;
      aside: mov.b32 %r1, 99; bra back;
      end:)",
             [](uint32_t lane) { return lane == 1 ? 99 : ((lane ^ 1) + 2) / 3 * 3; });
}

/// Each block waits for the one after it, so all must be resident together. Two fit on a multiprocessor.
Fragment chainOfBlocks(uint32_t blocks) {
  return {.body = R"(mov.u32 %r1, %nctaid.x; mov.u32 %r2, %ctaid.x; sub.u32 %r1, %r1, %r2; sub.u32 %r2, %r1, 1;
      @!%first bra meet;
      spin: atom.acq_rel.gpu.global.cas.b32 %r3, [%data], %r2, %r1; setp.ne.u32 %p0, %r3, %r2; @%p0 bra spin;
      meet: bar.sync 0;)",
          .threads = 64,
          .blocks = blocks,
          .sharedBytes = 100 * 1024};
}

TEST(SimExecution, ResidentBlocksWaitForEachOther) {
  Fragment fragment = chainOfBlocks(6);
  EXPECT_EQ(fragment.fault(), "") << fragment.report;
  EXPECT_EQ(fragment.data[0], 6);
  EXPECT_EQ(chainOfBlocks(7).fault(), "sim-deadlock");
}

TEST(SimExecution, ResidencyFollowsThreadsAndSharedMemory) {
  EXPECT_EQ(residentBlocksPerMultiprocessor(32, 0), 32);
  EXPECT_EQ(residentBlocksPerMultiprocessor(384, 0), 5);
  EXPECT_EQ(residentBlocksPerMultiprocessor(128, 113 * 1024), 2);
  EXPECT_EQ(residentBlocksPerMultiprocessor(128, 114 * 1024), 1);
  EXPECT_EQ(residentBlocksPerMultiprocessor(128, kMaxSharedBytesPerBlock + 1), 0);
}

TEST(SimExecution, SeveralThreadsLaunchOneModule) {
  const Module module(Fragment{"red.global.add.u32 [%data], 1;"}.text());
  std::array<uint32_t, 4> counts{};
  std::vector<std::thread> threads;
  threads.reserve(counts.size());
  for (uint32_t& count : counts) {
    threads.emplace_back([&module, pointer = &count]() mutable {
      EncodedTensorMap map{};
      const std::array<void*, 2> parameters{&pointer, &map};
      module.launch("test", {{5, 4, 3}, 40, 0, parameters.data()});
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const uint32_t count : counts) EXPECT_EQ(count, 2400);
}

TEST(SimExecution, TensorMapAddressesWrapAndEdgesAreZero) {
  Fragment fragment{R"(@%first mbarrier.init.shared.b64 [%smem+1024], 1; bar.sync 0;
      @%first mbarrier.arrive.expect_tx.shared.b64 _, [%smem+1024], 128;
      @%first cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes
          [%smem], [%map, {-4, 1, 0x40000001}], [%smem+1024];)" +
                    waitFor("%smem+1024", "0") + "ld.shared.b32 %r0, [%slot]; st.global.b32 [%mine+2048], %r0;"};
  std::iota(fragment.data.begin(), fragment.data.end(), 0);
  const uint64_t far = uint64_t{1} << 34;
  fragment.map = encodeTensorMap(
      {reinterpret_cast<uint64_t>(fragment.data.data()) - far, 4, 3, 0, {7, 2, 1U << 31}, {0, 16, far}, {16, 2, 1}});
  ASSERT_EQ(fragment.fault(), "") << fragment.report;
  for (uint32_t index = 0; index < 32; ++index)
    EXPECT_EQ(fragment.data[512 + index], index >= 4 && index < 11 ? index : 0);
}

TEST(SimExecution, RefusesTensorMapsThatTheDriverWould) {
  const TensorMapFields valid{4096, 2, 2, 128, {100, 100}, {0, 208}, {64, 8}};
  EXPECT_NO_THROW(encodeTensorMap(valid));
  for (void (*spoil)(TensorMapFields&) : std::initializer_list<void (*)(TensorMapFields&)>{
           [](auto& map) { map.address += 8; }, [](auto& map) { map.rank = 6; },
           [](auto& map) { map.elementBytes = 3; }, [](auto& map) { map.extents[1] = 0; },
           [](auto& map) { map.extents[0] = (1ULL << 32) + 1; }, [](auto& map) { map.strides[1] = 200; },
           [](auto& map) { map.strides[1] = 1ULL << 40; }, [](auto& map) { map.box[1] = 257; },
           [](auto& map) { map.box[0] = 4; }, [](auto& map) { map.swizzleBytes = 64; }}) {
    TensorMapFields fields = valid;
    spoil(fields);
    EXPECT_THROW(encodeTensorMap(fields), Error);
  }
}

/// B is 8 by 16 without a swizzle, and holds 16 n + k. A has a single 1 in each row r, at k = r.
TEST(SimExecution, WgmmaReadsUnswizzledOperands) {
  for (const bool transposed : {false, true}) {
    Fragment fragment{strf(R"(and.b32 %r1, %t, 7; bfe.u32 %r2, %t, 3, 3; shr.u32 %r3, %t, 6;
        mad.lo.u32 %r4, {}, 16, {}; mad.lo.u32 %r4, %r3, 8, %r4; cvt.rn.f16.u32 %h0, %r4;
        mad.lo.u32 %r5, %t, 2, %smem; st.shared.b16 [%r5], %h0; fence.proxy.async; bar.sync 0;
        and.b32 %r1, %t, 3; bfe.u32 %r2, %t, 3, 2; setp.eq.u32 %p0, %r1, %r2; and.b32 %r3, %t, 4; shl.b32 %r3, %r3, 2;
        selp.b32 %r8, 0x3C00, 0, %p0; shl.b32 %r8, %r8, %r3; mov.b32 %r9, 0; wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%r10, %r11, %r12, %r13}}, {{%r8, %r9, %r9, %r8}},
            0x80040, 0, 1, 1, {};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        cvt.rni.u32.f32 %r0, %r13; st.global.b32 [%mine], %r0;)",
                           transposed ? "%r1" : "%r2", transposed ? "%r2" : "%r1", transposed ? 1 : 0),
                      128};
    ASSERT_EQ(fragment.fault(), "") << fragment.report;
    for (uint32_t thread = 0; thread < 128; ++thread) {
      EXPECT_EQ(fragment.data[thread], 16 * (thread % 4 * 2 + 1) + thread % 32 / 4 + 8);
    }
  }
}

TEST(SimExecution, CacheHintsChangeNothing) {
  Fragment fragment{R"(createpolicy.fractional.L2::evict_first.b64 %d0, 1.0;
      createpolicy.fractional.L2::evict_last.b64 %d1, 1.0; prefetch.global.L2 [%mine];
      ld.global.L1::no_allocate.L2::cache_hint.v2.b32 {%r0, %r1}, [%data], %d0;
      st.global.L2::cache_hint.b32 [%mine+8], %r1, %d1;)"};
  fragment.data[1] = 7;
  fragment.run();
  EXPECT_EQ(fragment.data[33], 7U);
}

}  // namespace
}  // namespace tilework::sim
