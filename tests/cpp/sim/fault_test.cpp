#include <gtest/gtest.h>

#include "sim/harness.h"

namespace tilework::sim {
namespace {

TEST(SimFaults, Addresses) {
  expectFault({"ld.global.b32 %r0, [%mine+4000];"}, "sim-out-of-range", "byte 4096 of 'data'");
  expectFault({"st.shared.b32 [%smem+16384], 0;"}, "sim-out-of-range");
  expectFault({"ld.global.v2.b32 {%r0, %r1}, [%mine];"}, "sim-misaligned", "thread 1 ");
  expectFault({"st.b32 [%map], 0;"}, "sim-read-only");
  expectFault({"st.shared.b16 [%slot], 1; ld.shared.b32 %r0, [%slot];"}, "sim-uninitialized");
}

TEST(SimFaults, TextAndLaunches) {
  expectFault({"add.cc.u32 %r0, 1, 2;"}, "sim-unsupported", ".cc");
  expectFault({"add.u32 %r32, 1, 2;"}, "sim-malformed", "%r32");
  expectFault({"bra nowhere;"}, "sim-malformed");
  expectFault({"", 64, 1, ".reqntid 32"}, "sim-invalid-launch");
  expectFault({"setp.eq.u32 %p0, %t, 37; @%p0 trap;", 64}, "sim-trap", "thread 37 (warp 1, lane 5)");
  expectFault({"@%first bar.sync 0;"}, "sim-divergence");
  expectFault({"@%first bra.uni end; end:"}, "sim-divergence");
}

TEST(SimFaults, AssertionsGiveTheirMessage) {
  expectFault({R"(st.global.b32 [%data], 0x216F4E;
      { .param .b64 a; .param .b64 b; .param .b32 c; .param .b64 d; .param .b64 e;
        st.param.b64 [a], %data; st.param.b64 [b], %data; st.param.b32 [c], 12;
        call.uni __assertfail, (a, b, c, d, e); })"},
              "sim-assertion", "No! (No!:12)");
}

TEST(SimFaults, RacesBetweenWarps) {
  const Fragment exchange{R"(xor.b32 %r1, %slot, 128; st.shared.b32 [%slot], %t; bar.sync 0;
      ld.shared.b32 %r0, [%r1]; bar.sync 1; st.shared.b32 [%slot], %r0;)",
                          64};
  expectNeeded(exchange, "bar.sync 1;", "sim-shared-race");
  expectNeeded(exchange, "bar.sync 0;", "sim-uninitialized");
  const Fragment global{"st.global.b32 [%mine], %t; bar.sync 0; ld.global.b32 %r0, [%data];", 64};
  expectNeeded(global, "bar.sync 0;", "sim-global-race");
  expectFault({"st.global.b32 [%data], 7; st.shared.b32 [%smem], 7;", 64}, "");
}

TEST(SimFaults, ARaceNamesBothSites) {
  Fragment fragment{"@%first st.shared.b8 [%smem+3], 1;\nsetp.eq.u32 %p0, %t, 33; @%p0 ld.shared.b8 %r0, [%smem+3];",
                    64};
  EXPECT_EQ(fragment.fault(), "sim-shared-race");
  for (const char* text : {"byte 3 of dynamic shared memory", "thread 33", "PTX line 12: @%p0 ld.shared.b8", "thread 0",
                           "PTX line 11: @%first st.shared.b8"}) {
    EXPECT_NE(fragment.report.find(text), std::string::npos) << fragment.report;
  }
}

TEST(SimFaults, RacesBetweenLanes) {
  const Fragment exchange{R"(xor.b32 %r1, %slot, 4; st.shared.b32 [%slot], %t; bar.warp.sync -1;
      ld.shared.b32 %r0, [%r1]; bar.warp.sync 0xFFFFFFFF; st.shared.b32 [%slot], %r0;)"};
  expectNeeded(exchange, "bar.warp.sync -1;", "sim-shared-race");
  expectNeeded(exchange, "bar.warp.sync 0xFFFFFFFF;", "sim-shared-race");
}

TEST(SimFaults, NamedBarriers) {
  const Fragment handOver{R"(setp.eq.u32 %p0, %w, 0; @%p0 bra take;
      st.shared.b32 [%slot], 1; bar.arrive 3, 64; ret;
      take: bar.sync 3, 64; ld.shared.b32 %r0, [%slot+128];)",
                          64};
  expectNeeded(handOver, "bar.arrive 3, 64;", "sim-deadlock");
  expectNeeded(handOver, "bar.arrive 3, 64;", "sim-barrier", "bar.arrive 3, 96;");
}

/// Warp 0 fills one buffer four times and warp 1 empties it; an elected lane signals for the whole consumer.
Fragment ring(const std::string& fill) {
  return {R"(@%first mbarrier.init.shared.b64 [%smem+1024], 32; @%first mbarrier.init.shared.b64 [%smem+1032], 1;
      bar.sync 0; mov.b32 %r1, 0; setp.ne.u32 %p0, %w, 0; @%p0 bra consume;
      produce: xor.b32 %r2, %r1, 1;)" +
              waitFor("%smem+1032", "%r2") + fill + R"(mbarrier.arrive.shared.b64 _, [%smem+1024];
      add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 4; @%p0 bra produce; ret;
      consume:)" +
              waitFor("%smem+1024", "%r1") + R"(ld.shared.b32 %r0, [%slot+-128]; bar.warp.sync -1;
      elect.sync _|%p1, -1; @%p1 mbarrier.arrive.shared.b64 _, [%smem+1032];
      add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 4; @%p0 bra consume;)",
          64};
}

TEST(SimFaults, RingOfBuffers) {
  const Fragment stored = ring("st.shared.b32 [%slot], %r1;");
  expectNeeded(stored, "bar.warp.sync -1;", "sim-shared-race");
  expectNeeded(stored, "bar.sync 0;", "sim-shared-race");
  expectNeeded(stored, "@%first mbarrier.init.shared.b64 [%smem+1032], 1;", "sim-mbarrier");
  expectNeeded(stored, "xor.b32 %r2, %r1, 1;", "sim-deadlock", "mov.b32 %r2, %r1;");
  const std::string signal = "cp.async.mbarrier.arrive.shared.b64 [%smem+1024];";
  expectNeeded(ring("cp.async.ca.shared.global [%slot], [%mine], 4;" + signal), signal, "sim-in-flight");
}

TEST(SimFaults, WaitsThatCouldMistakeTheirPhase) {
  const std::string arrive = "@%first mbarrier.arrive.shared.b64 _, [%smem];";
  const std::string start = "@%first mbarrier.init.shared.b64 [%smem], 1;" + arrive + "bar.sync 0;";
  const Fragment twoPhases{start + waitFor("%smem", "0") + "bar.sync 1;" + arrive + waitFor("%smem", "1"), 64};
  expectNeeded(twoPhases, "bar.sync 1;", "sim-mbarrier-phase");
  expectFault({start + arrive + waitFor("%smem", "1")}, "sim-mbarrier-phase", "too early");
}

TEST(SimFaults, BulkStores) {
  const Fragment fragment{R"(st.shared.b32 [%slot], %t; fence.proxy.async.shared::cta; bar.sync 0;
      @%first cp.async.bulk.global.shared::cta.bulk_group [%data], [%smem], 128; cp.async.bulk.commit_group;
      cp.async.bulk.wait_group.read 0; bar.sync 0; st.shared.b32 [%slot], 0;
      cp.async.bulk.wait_group 0; bar.sync 0; ld.global.b32 %r0, [%mine];)"};
  expectNeeded(fragment, "fence.proxy.async.shared::cta;", "sim-missing-proxy-fence");
  expectNeeded(fragment, "cp.async.bulk.wait_group.read 0;", "sim-in-flight", "@!%first cp.async.bulk.wait_group 0;");
  expectNeeded(fragment, "cp.async.bulk.wait_group 0;", "sim-in-flight");
  expectFault({"@%first cp.async.bulk.global.shared::cta.bulk_group [%data], [%smem], 16;"}, "sim-in-flight", "ends");
}

TEST(SimFaults, ABulkCopyOverWhatWasLoaded) {
  const Fragment fragment{R"(@%first mbarrier.init.shared.b64 [%smem+512], 1; st.shared.b32 [%slot], %t;
      ld.shared.b32 %r0, [%slot]; fence.proxy.async.shared::cta; bar.sync 0;
      @%first mbarrier.arrive.expect_tx.shared.b64 _, [%smem+512], 16;
      @%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%smem], [%data], 16, [%smem+512];)" +
                          waitFor("%smem+512", "0")};
  expectNeeded(fragment, "fence.proxy.async.shared::cta;", "sim-missing-proxy-fence");
}

TEST(SimFaults, TensorCopies) {
  Fragment fragment{R"(@%first cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%map, {8}], [%smem];
      cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;)"};
  expectFault(fragment, "sim-tensor-map");
  fragment.map = encodeTensorMap({reinterpret_cast<uint64_t>(fragment.data.data()), 4, 1, 0, {4096}, {}, {32}});
  ASSERT_EQ(fragment.fault(), "") << fragment.report;
  const size_t coordinate = fragment.body.find("{8}") + 1;
  fragment.body[coordinate] = '6';
  EXPECT_EQ(fragment.fault(), "sim-misaligned");
  fragment.body.replace(coordinate, 1, "1000");
  EXPECT_EQ(fragment.fault(), "sim-out-of-range");
}

TEST(SimFaults, Wgmma) {
  const std::string wait = "wgmma.wait_group.sync.aligned 0;";
  const std::string product =
      R"(wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, {%r4, %r4, %r4, %r4}, %d0, 0, 1, 1, 0;
      wgmma.commit_group.sync.aligned;)";
  const auto followedBy = [&](const std::string& rest) {
    return Fragment{R"(st.shared.b32 [%slot], 0; bar.sync 0; fence.proxy.async; mov.b32 %r4, 0; mov.b64 %d0, 0x80040;
        wgmma.fence.sync.aligned;)" +
                        product + wait + rest,
                    128};
  };
  expectNeeded(followedBy(""), "fence.proxy.async;", "sim-missing-proxy-fence");
  expectNeeded(followedBy(""), "0x80040;", "sim-divergence", "0x80040; mad.wide.u32 %d0, %w, 1, %d0;");
  expectNeeded(followedBy("bar.sync 0; st.shared.b32 [%slot], 1;"), wait, "sim-in-flight");
  expectNeeded(followedBy("mov.b32 %r4, 1;"), wait, "sim-register-in-flight");
  expectNeeded(followedBy("mov.b32 %r5, %r2; neg.f32 %r5, %r5;"), wait, "sim-register-in-flight");
  expectNeeded(followedBy("neg.f32 %r1, %r1; wgmma.fence.aligned.sync;" + product), "wgmma.fence.aligned.sync;",
               "sim-missing-wgmma-fence");
}

TEST(SimFaults, RegisterBudget) {
  const Fragment fragment{R"(setp.lt.u32 %p0, %w, 8;
      @%p0 setmaxnreg.inc.sync.aligned.u32 232; @!%p0 setmaxnreg.dec.sync.aligned.u32 40;)",
                          384, 1, ".maxnreg 168"};
  expectNeeded(fragment, "232", "sim-deadlock", "240");
  expectNeeded(fragment, "232", "sim-register-budget", "160");
}

}  // namespace
}  // namespace tilework::sim
