#include "analysis/usage.h"

#include "ir_test_support.h"

namespace tilework::analysis {
namespace {

using testing::verified;

std::string summary(const Usage& usage) {
  return join(usage.parameters, " ", [](const ParameterUsage& p) {
    return strf("{}{}{}{}{}", p.divisor, p.isStride ? "s" : "", p.signMatters ? "+" : "", p.read ? "r" : "",
                p.written ? "w" : "");
  });
}

TEST(Usage, FollowsAddressesAndMasksThroughLoops) {
  const Usage usage = usageOf(verified(R"(kernel "k"(%x: ptr, %y: ptr, %unused: ptr, %stride: i32, %n: i32,
                                                     %trips: i32, %data: i32, %step: i32) {
    %0 = const 0 : i32
    %64 = const 64 : i32
    %pid = program_id : i32
    %first = mul %pid, %64 : i32
    %lanes = iota : i32[64]
    %firsts = splat %first : i32[64]
    %index = add %firsts, %lanes : i32[64]
    %strides = splat %stride : i32[64]
    %offsets = mul %index, %strides : i32[64]
    %xs = splat %x : ptr[64]
    %start = addptr %xs, %offsets bytes=2 : ptr[64]
    %ns = splat %n : i32[64]
    %mask = cmp %index, %ns predicate=lt : i1[64]
    %narrow = trunc %data : i16
    %other = splat %narrow : i16[64]
    %end = for %0, %trips, %64, %start : ptr[64] (%i: i32, %p: ptr[64]) {
      %v = load %p, %mask, %other : i16[64]
      %wide = sext %v : i32[64]
      %ys = splat %y : ptr[64]
      %q = addptr %ys, %index bytes=4 : ptr[64]
      store %q, %mask, %wide
      %steps = splat %step : i32[64]
      %next = addptr %p, %steps bytes=2 : ptr[64]
      yield %next
    }
  })"));
  EXPECT_EQ(summary(usage), "16r 16w 1 8s+ 8+ 1 1 8+");
  EXPECT_EQ(usage.programScale, 64);
  EXPECT_FALSE(usage.hasForeignPointers);
}

TEST(Usage, CountsBoundsOfAnIndexAndBothSidesOfAChoice) {
  EXPECT_EQ(summary(usageOf(verified(R"(kernel "k"(%x: ptr, %y: ptr, %c: i1, %n: i32) {
    %1 = const 1 : i32
    %p = select %c, %x, %y : ptr
    for %1, %n, %1 (%i: i32) {
      %q = addptr %p, %i bytes=4 : ptr
      %old = atomic %q, %c, %1 : i32
    }
  })"))),
            "1rw 1rw 1 1+");
}

TEST(Usage, APointerThatBecomesAnIntegerMayComeBack) {
  const Usage usage = usageOf(verified(R"(kernel "k"(%x: ptr, %y: ptr, %c: i1) {
    %bits = bitcast %x : i64
    %back = bitcast %bits : ptr
    %v = load %y, %c, %c : i1
    store %back, %c, %v
  })"));
  EXPECT_EQ(summary(usage), "1w 1r 1");
  EXPECT_TRUE(usage.hasForeignPointers);
}

}  // namespace
}  // namespace tilework::analysis
