#include "interp/interpreter.h"

#include <bit>
#include <cmath>

#include "interp/tiles.h"
#include "ir_test_support.h"

namespace tilework::interp {
namespace {

using namespace ir;
using testing::addressOf;
using testing::errorOf;
using testing::verified;
using Ints = std::vector<int32_t>;

/// Runs `body` with %out, %yes, %0, %1 and %pid defined, and gives what it leaves in `size` zeroed integers.
Ints runOnInts(const std::string& body, size_t size, int programs = 1, const Options& options = {}) {
  Ints out(size);
  const Function fn = verified(R"(kernel "k"(%out: ptr) {
    %yes = const 1 : i1
    %0 = const 0 : i32
    %1 = const 1 : i32
    %pid = program_id : i32
)" + body + "\n}");
  run(fn, {programs, 1, 1}, std::vector{addressOf(out)}, options);
  return out;
}

/// Stores %r, a tile of `size` integers.
Ints tileAfter(const std::string& body, size_t size) {
  return runOnInts(body + strf(R"(
    %flat = reshape %r : i32[{0}]
    %lanes = iota : i32[{0}]
    %bases = splat %out : ptr[{0}]
    %all = splat %yes : i1[{0}]
    %places = addptr %bases, %lanes bytes=4 : ptr[{0}]
    store %places, %all, %flat)",
                               size),
                   size);
}

TEST(Interpreter, FastPathsEqualTheScalarMeaning) {
  std::vector<uint64_t> samples{0, 1, 2, 0x7F, 0x80, 0x7F800000, 0x80000000, 0x3F800001, 0x7FFFFFFF, ~uint64_t{0}};
  for (uint64_t x = 1; samples.size() < 40; x = x * 6364136223846793005U + 1442695040888963407U) samples.push_back(x);
  std::vector<ScalarOp> ops{{Opcode::SExt, Scalar::I64, Scalar::I32, 0}, {Opcode::SExt, Scalar::I16, Scalar::I1, 0}};
  for (const Scalar type : {Scalar::I1, Scalar::I8, Scalar::I32, Scalar::I64}) {
    for (const Opcode code : {Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::And, Opcode::Select}) {
      ops.push_back({code, type, type, 0});
    }
    ops.push_back({Opcode::AddPtr, Scalar::Ptr, type, 4});
    ops.push_back({Opcode::Cmp, Scalar::I1, type, static_cast<int>(Predicate::Lt)});
  }
  for (const Opcode code : {Opcode::FAdd, Opcode::FSub, Opcode::FMul})
    ops.push_back({code, Scalar::F32, Scalar::F32, 0});
  for (const ScalarOp& op : ops) {
    for (const uint64_t first : samples) {
      for (const uint64_t second : samples) {
        const uint64_t a = truncateTo(op.operand, first);
        const uint64_t b = truncateTo(op.operand, second);
        uint64_t got = 0;
        applyElementwise(op, {&a, &b, &a}, &got, 1);
        const auto isNan = [&](uint64_t bits) {
          return isFloat(op.result) && std::isnan(decodeFloat(op.result, bits));
        };
        ASSERT_TRUE(got == op(a, b, a) || (isNan(got) && isNan(op(a, b, a)))) << infoOf(op.code).name << a << ' ' << b;
      }
    }
  }
}

constexpr const char* kSix = "%i = iota : i32[6]\n%m = reshape %i : i32[2,3]\n";

TEST(Interpreter, RearrangesTiles) {
  const std::string six = kSix;
  EXPECT_EQ(tileAfter(six + "%r = transpose %m order=[1,0] : i32[3,2]", 6), (Ints{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(tileAfter("%i = iota : i32[2]\n%c = reshape %i : i32[2,1]\n%r = broadcast %c : i32[2,3]", 6),
            (Ints{0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(
      tileAfter(six + "%p = reshape %i : i32[3,2]\n%a, %b = split %p : i32[3], i32[3]\n%r = join %b, %a : i32[3,2]", 6),
      (Ints{1, 0, 3, 2, 5, 4}));
}

TEST(Interpreter, ReducesAndScansInOrder) {
  const std::string six = kSix;
  const std::string sum = " (%a: i32, %b: i32) {\n%s = add %a, %b : i32\nyield %s\n}";
  const std::string digits =
      " (%a: i32, %b: i32) {\n%c = const 10 : i32\n%t = mul %a, %c : i32\n%s = add %t, %b : i32\nyield %s\n}";
  EXPECT_EQ(tileAfter(six + "%r = reduce %m axis=0 : i32[3]" + sum, 3), (Ints{3, 5, 7}));
  EXPECT_EQ(tileAfter(six + "%r = reduce %m axis=1 : i32[2]" + sum, 2), (Ints{3, 12}));
  EXPECT_EQ(tileAfter(six + "%r = scan %m axis=1 : i32[2,3]" + digits, 6), (Ints{0, 1, 12, 3, 34, 345}));
  EXPECT_EQ(tileAfter(six + "%r = scan %m axis=1 reverse=1 : i32[2,3]" + digits, 6), (Ints{210, 21, 2, 543, 54, 5}));
}

TEST(Interpreter, MultipliesMatrices) {
  EXPECT_EQ(tileAfter(std::string(kSix) + R"(%a = trunc %m : i8[2,3]
    %b = transpose %a order=[1,0] : i8[3,2]
    %c = splat %1 : i32[2,2]
    %r = dot %a, %b, %c : i32[2,2])",
                      4),
            (Ints{6, 15, 15, 51}));
}

TEST(Interpreter, LoopsSwapCarriedValuesAndNeverWrap) {
  EXPECT_EQ(runOnInts(R"(%from = const 2147483640 : i32
    %to = const 2147483647 : i32
    %by = const 3 : i32
    %x, %y = for %from, %to, %by, %0, %by : i32, i32 (%i: i32, %a: i32, %b: i32) {
      yield %b, %a
    }
    %down = const -2 : i32
    %z = for %by, %down, %down, %x : i32 (%i: i32, %a: i32) {
      %s = add %a, %i : i32
      yield %s
    }
    store %out, %yes, %z)",
                      1),
            (Ints{3 + 3 + 1 - 1}));
}

/// Every program arrives, waits until `arrivals` have, and then counts itself in the second integer.
std::string gridBarrier(int arrivals, const char* step) {
  return strf(R"(%old = atomic %out, %yes, %1 kind=add : i32
    %all = const {} : i32
    %polls = while %0 : i32 (%n: i32) {{
      %seen = load %out, %yes, %0 volatile=1 : i32
      %short = cmp %seen, %all predicate=lt : i1
      yield %short
    }} (%n: i32) {{
      %more = add %n, {} : i32
      yield %more
    }}
    %second = addptr %out, %1 bytes=4 : ptr
    %done = atomic %second, %yes, %1 kind=add : i32)",
              arrivals, step);
}

TEST(Interpreter, ProgramsThatWaitForEachOtherFinish) {
  EXPECT_EQ(runOnInts(gridBarrier(100, "%0"), 2, 100), (Ints{100, 100}));
  EXPECT_EQ(runOnInts(gridBarrier(100, "%1"), 2, 100), (Ints{100, 100}));
}

TEST(Interpreter, ReportsDeadlock) {
  for (const char* step : {"%0", "%1"}) {
    const Error error = errorOf([&] { runOnInts(gridBarrier(5, step), 2, 4); });
    EXPECT_EQ(error.code(), "deadlock");
    EXPECT_EQ(error.span().line, 8);
  }
}

TEST(Interpreter, LocatesStrayAccessesAndFailedAssertions) {
  const Function fn = verified(R"(kernel "k"(%p: ptr, %on: i1) {
    %pid = program_id : i32
    %q = addptr %p, %pid bytes=4 : ptr
    store %q, %on, %pid
    assert %on "switched off"
  })");
  const Ints data(2);
  const auto attempt = [&](int programs, uint64_t on, bool writable) {
    const Options options{std::vector{MemoryRange{addressOf(data), addressOf(data) + 8, writable}}};
    return errorOf([&] { run(fn, {programs, 1, 1}, std::vector{addressOf(data), on}, options); });
  };
  EXPECT_EQ(attempt(2, 1, true).code(), "none");
  EXPECT_EQ(attempt(3, 1, true).code(), "out-of-bounds");
  EXPECT_EQ(attempt(3, 1, true).span().line, 4);
  EXPECT_EQ(attempt(1, 1, false).code(), "read-only");
  EXPECT_EQ(attempt(3, 0, false).message(), "switched off");
}

TEST(Interpreter, PollingCanStopALaunch) {
  const Options options{.poll = [] { userError("stopped", "enough"); }};
  EXPECT_EQ(errorOf([&] { runOnInts("", 1, 1 << 30, options); }).code(), "stopped");
}

}  // namespace
}  // namespace tilework::interp
