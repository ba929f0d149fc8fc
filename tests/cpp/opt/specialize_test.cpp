#include "opt/specialize.h"

#include "interp/interpreter.h"
#include "ir_test_support.h"

namespace tilework::opt {
namespace {

using testing::addressOf;
using testing::verified;

/// Runs a body that computes %offset and %mask from %big, which is 2^30, and gives the byte offset that it writes to.
std::optional<int64_t> writtenOffset(const std::string& body, bool fits = false) {
  ir::Function fn = verified(R"(kernel "k"(%p: ptr, %big: i32) {
    %0 = const 0 : i32
    %1 = const 1 : i32
    %5 = const 5 : i32
    %yes = const 1 : i1
)" + body + R"(
    %q = addptr %p, %offset bytes=1 : ptr
    store %q, %mask, %yes
  })");
  specialize(fn, {{{}, {}}, fits});
  ir::verify(fn);
  const interp::Options nothingValid{std::vector<interp::MemoryRange>{}};
  const Error error = testing::errorOf([&] {
    interp::run(fn, {1, 1, 1}, std::vector<uint64_t>{0, 1 << 30}, nothingValid);
  });
  if (error.code() == "none") return std::nullopt;
  return std::stoull(error.message().substr(error.message().find("0x")), nullptr, 16);
}

constexpr int64_t kBig = 1 << 30;

TEST(Specialize, OffsetsAreExactUnlessTheyFit) {
  const std::string product = "%offset = mul %big, %5 : i32\n%mask = and %yes, %yes : i1";
  EXPECT_EQ(writtenOffset(product), 5 * kBig);
  EXPECT_EQ(writtenOffset(product, true), kBig);
}

TEST(Specialize, BitOperationsEndAChain) {
  EXPECT_EQ(writtenOffset("%h = mul %big, %5 : i32\n%offset = xor %h, %1 : i32\n%mask = and %yes, %yes : i1"),
            kBig + 1);
}

TEST(Specialize, MasksAreExact) {
  const std::string body =
      "%offset = mul %big, %5 : i32\n%in = cmp %offset, %big predicate=le : i1\n%mask = and %in, %yes : i1";
  EXPECT_EQ(writtenOffset(body), std::nullopt);
  EXPECT_EQ(writtenOffset(body, true), kBig);
}

TEST(Specialize, ChainsPassThroughRegions) {
  EXPECT_EQ(writtenOffset(R"(%a, %b = for %0, %5, %1, %0, %big : i32, i32 (%i: i32, %sum: i32, %step: i32) {
      %next = add %sum, %step : i32
      yield %next, %step
    }
    %c, %n = while %a, %0 : i32, i32 (%sum: i32, %n: i32) {
      %go = cmp %n, %5 predicate=lt : i1
      yield %go
    } (%sum: i32, %n: i32) {
      %next = add %sum, %b : i32
      %m = add %n, %1 : i32
      yield %next, %m
    }
    %offset, %mask = if %yes : i32, i1 {
      %less = sub %c, %1 : i32
      yield %less, %yes
    } {
      yield %0, %yes
    })"),
            10 * kBig - 1);
}

TEST(Specialize, RecordsFactsAndReplacesOnes) {
  ir::Function fn = verified("kernel \"k\"(%p: ptr, %n: i32) {\n%yes = const 1 : i1\nstore %p, %yes, %n\n}");
  specialize(fn, {{{16, false, 2}, {1, true, 0, true}}, true});
  EXPECT_EQ(fn.parameters, (std::vector<ir::Parameter>{{"", 16, false, 2}, {"", 1, true, 0}}));
  std::vector<int32_t> out(1);
  interp::run(fn, {1, 1, 1}, std::vector<uint64_t>{addressOf(out), 7});
  EXPECT_EQ(out[0], 1);
}

}  // namespace
}  // namespace tilework::opt
