#include "ir_test_support.h"
#include "sim/amd/simulator.h"

namespace tilework::sim::amd {
namespace {

const std::string kRelease = R"(machine tied=0 mobility=0 "fence syncscope(\"workgroup\") release")"
                             "\n";
const std::string kMeet = R"(machine tied=0 mobility=0 "@llvm.amdgcn.s.barrier")"
                          "\n";
const std::string kAcquire = R"(machine tied=0 mobility=0 "fence syncscope(\"workgroup\") acquire")"
                             "\n";
const std::string kBarrier = kRelease + kMeet + kAcquire;
const std::string kWaveBarrier = R"(machine tied=0 mobility=0 "fence syncscope(\"wavefront\") release"
  machine tied=0 mobility=0 "@llvm.amdgcn.wave.barrier"
  machine tied=0 mobility=0 "fence syncscope(\"wavefront\") acquire"
)";

/// Two waves run `body`, which has their %thread, their own word %mine of global memory, and %zero and %four.
std::string faultOf(const std::string& body, std::vector<uint32_t>* result = nullptr, int lanes = 64) {
  const ir::Function threads = ir::parse(R"(kernel "k"(%out: ptr) {
    %zero = const 0 : i32
    %four = const 4 : i32
    %thread = compute tied=0 "@llvm.amdgcn.workitem.id.x" : i32
    %mine = addptr %out, %thread bytes=4 : ptr
  )" + body + "\n}");
  std::vector<uint32_t> out(size_t{2} * lanes);
  uint64_t address = testing::addressOf(out);
  void* parameter = &address;
  const Launch launch{
      .threads = 2 * lanes, .parameters = &parameter, .memory = {{{"out", out.data(), 4 * out.size()}}}};
  const Error error = testing::errorOf([&] { Kernel(threads, lanes, 512).launch(launch, 1); });
  if (result != nullptr) *result = out;
  return error.code();
}

std::string store(const char* pointer, const char* value, int space = 1) {
  return strf("machine {}, {} tied=0 mobility=0 \"store $1, ptr addrspace({}) #0, align 4\"\n", pointer, value, space);
}

/// Each thread writes its number to its own word of LDS, and then reads the word whose offset differs by `flip`.
std::string exchange(int flip, const std::string& between) {
  return strf(R"(%offset = mul %thread, %four : i32
    %flip = const {} : i32
    %other = xor %offset, %flip : i32
    %to = compute %offset tied=0 "getelementptr i8, ptr addrspace(3) @tw.shared, $0" : ptr
    %from = compute %other tied=0 "getelementptr i8, ptr addrspace(3) @tw.shared, $0" : ptr
    {}{}%seen = machine %from tied=0 mobility=0 "load i32, ptr addrspace(3) #0, align 4" : i32
    {})",
              flip, store("%to", "%thread", 3), between, store("%mine", "%seen"));
}

TEST(AmdSimulator, BarriersOrderWhatTheirScopeCovers) {
  std::vector<uint32_t> out;
  EXPECT_EQ(faultOf(exchange(4 * 65, kBarrier), &out), "none");
  for (uint32_t thread = 0; thread < out.size(); ++thread) EXPECT_EQ(out[thread], thread ^ 65);
  EXPECT_EQ(faultOf(exchange(4, kWaveBarrier)), "none");
  EXPECT_EQ(faultOf(exchange(0, "")), "none");
  EXPECT_EQ(faultOf(exchange(4, "")), "sim-shared-race");
  EXPECT_EQ(faultOf(exchange(4 * 64, kWaveBarrier)), "sim-uninitialized");
  EXPECT_EQ(faultOf(exchange(4 * 64, kBarrier) + store("%to", "%zero", 3)), "sim-shared-race");
  EXPECT_EQ(faultOf(exchange(4, kMeet + kAcquire)), "sim-unsupported");
  EXPECT_EQ(faultOf(exchange(4, kRelease + kMeet)), "sim-unsupported");
}

TEST(AmdSimulator, AccessesMustBeInRangeAndAligned) {
  EXPECT_EQ(faultOf(exchange(512, kBarrier)), "sim-out-of-range");
  EXPECT_EQ(faultOf(exchange(2, kBarrier)), "sim-misaligned");
  EXPECT_EQ(faultOf("%next = addptr %mine, %four bytes=1 : ptr\n" + store("%next", "%zero")), "sim-out-of-range");
}

TEST(AmdSimulator, WavesRaceOnGlobalMemoryWithoutABarrier) {
  const std::string read = R"(%seen = machine %out tied=0 mobility=0 "load i32, ptr addrspace(1) #0, align 4" : i32)";
  EXPECT_EQ(faultOf(store("%mine", "%four") + read), "sim-global-race");
  EXPECT_EQ(faultOf(store("%mine", "%four") + kBarrier + read), "none");
}

TEST(AmdSimulator, AllLanesAndWavesMustComeToABarrier) {
  for (const int threads : {3, 64}) {
    const std::string test = strf("%bound = const {} : i32\n%few = cmp %thread, %bound predicate=lt : i1\n", threads);
    EXPECT_EQ(faultOf(test + "if %few {\n" + kBarrier + "} {\n}"), "sim-divergence");
  }
}

TEST(AmdSimulator, LanesLeaveALoopOneByOne) {
  std::vector<uint32_t> out;
  const std::string loop = R"(%sum = for %zero, %thread, %four, %zero stages=0 : i32 (%i: i32, %before: i32) {
      %after = add %before, %i : i32
      yield %after
    }
  )";
  EXPECT_EQ(faultOf(loop + store("%mine", "%sum"), &out), "none");
  for (uint32_t thread = 0; thread < out.size(); ++thread) {
    const uint32_t trips = (thread + 3) / 4;
    EXPECT_EQ(out[thread], 2 * trips * (trips - 1));
  }
}

TEST(AmdSimulator, ASpinThatNobodyEndsIsADeadlock) {
  EXPECT_EQ(faultOf(R"(while {
      %seen = machine %out tied=0 mobility=0 "load volatile i32, ptr addrspace(1) #0, align 4" : i32
      %waits = cmp %seen, %zero predicate=eq : i1
      yield %waits
    } {
    })",
                    nullptr, 32),
            "sim-deadlock");
}

TEST(AmdSimulator, BothHalvesOfAWaveMustGiveAWmmaTheSameOperands) {
  const auto multiply = [](const char* word) {
    return strf(R"(%no = const 0 : i1
      %terms = pack {0}, {0}, {0}, {0} : i32[4]
      %sums = pack %zero, %zero, %zero, %zero, %zero, %zero, %zero, %zero : i32[8]
      %after = machine %no, %terms, %no, %terms, %sums, %no tied=0 mobility=0 "@llvm.amdgcn.wmma.i32.16x16x16.iu8.v8i32.v4i32" : i32[8]
      %first = extract %after index=0 : i32
      {1})",
                word, store("%mine", "%first"));
  };
  std::vector<uint32_t> out;
  EXPECT_EQ(faultOf(multiply("%four"), &out, 32), "none");
  EXPECT_EQ(out, std::vector<uint32_t>(64, 4 * 4 * 4));
  EXPECT_EQ(faultOf(multiply("%thread"), nullptr, 32), "sim-divergence");
  EXPECT_EQ(faultOf(multiply("%four"), nullptr, 64), "sim-unsupported");
}

}  // namespace
}  // namespace tilework::sim::amd
