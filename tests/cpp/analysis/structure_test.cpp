#include <gtest/gtest.h>

#include "analysis/alignment.h"
#include "analysis/signs.h"
#include "analysis/views.h"
#include "ir/printer.h"
#include "ir_test_support.h"
#include "opt/optimize.h"

namespace tilework::analysis {
namespace {

using ir::Opcode;

const ir::Op& find(const ir::Function& fn, Opcode code) {
  const ir::Op* found = nullptr;
  ir::walk(fn, ir::Function::bodyId(), [&](ir::OpId id) { found = fn[id].code == code ? &fn[id] : found; });
  if (found == nullptr) throw std::runtime_error("no such op in\n" + ir::print(fn));
  return *found;
}

/// Stores through `x + (start + iota) <division> n`, under the mask `start + iota < n`.
ir::Function wrappedStore(const std::string& division, int divisor) {
  return testing::verified(
      strf(R"(kernel "k"(%x: ptr "x" divisor=16, %start: i32 "start" divisor=16, %n: i32 "n" divisor={}) {{
    %lanes = iota : i32[64]
    %starts = splat %start : i32[64]
    %ns = splat %n : i32[64]
    %at = add %starts, %lanes : i32[64]
    %wrapped = {} %at, %ns : i32[64]
    %bases = splat %x : ptr[64]
    %places = addptr %bases, %wrapped bytes=4 : ptr[64]
    %mask = cmp %at, %ns predicate=lt : i1[64]
    store %places, %mask, %at
  }})",
           divisor, division));
}

int widthOf(const ir::Function& fn) {
  const ir::Op& store = find(fn, Opcode::Store);
  return Alignments(fn).vectorWidth(store.operands[0], store.operands[1], 0, 4);
}

TEST(Alignments, RemainderKeepsRunsOnlyIfUnsignedAndAligned) {
  EXPECT_EQ(widthOf(wrappedStore("rem_u", 16)), 4);
  EXPECT_EQ(widthOf(wrappedStore("rem_u", 2)), 2);
  EXPECT_EQ(widthOf(wrappedStore("rem_u", 1)), 1);
  EXPECT_EQ(widthOf(wrappedStore("rem_s", 16)), 1);
}

TEST(SignProver, AnswersFromTheArguments) {
  const SignProver prover(wrappedStore("rem_s", 16));
  const auto prove = [&](int64_t start) {
    return prover.prove([&](int index) { return index == 1 ? start : 48; }, {1, 1, 1}).signs;
  };
  EXPECT_EQ(prove(0), 1U);
  EXPECT_EQ(prove(-16), 0U);
  EXPECT_EQ(prove(INT32_MAX - 15), 0U);
}

TEST(Views, SeeThroughAWrapUntilItHappens) {
  const ir::Function fn = wrappedStore("rem_u", 16);
  const ir::Op& store = find(fn, Opcode::Store);
  const Polynomial start = Polynomial::variable(fn.body().args[1]);
  const Bound inside{0, true, Polynomial::variable(fn.body().args[2]) - start};
  Views views(fn);
  const View view = views.viewOf(store.operands[0]).value();
  EXPECT_EQ(view.offset.origin, start * 4);
  EXPECT_EQ(view.offset.strides, std::vector<Polynomial>{4});
  EXPECT_EQ(view.offset.unwrapped.at(0), inside);
  EXPECT_EQ(views.boxOf(store.operands[1]).value().bounds, std::vector{inside});
}

TEST(Views, SeeThroughALoopOnceItCarriesAScalar) {
  ir::Function fn = testing::verified(R"(kernel "k"(%x: ptr "x", %n: i32 "n") {
    %zero = const 0 : i32
    %one = const 1 : i32
    %yes = const 1 : i1
    %lanes = iota : i32[64]
    %bases = splat %x : ptr[64]
    %first = addptr %bases, %lanes bytes=4 : ptr[64]
    %last = for %zero, %n, %one, %first : ptr[64] (%i: i32, %places: ptr[64]) {
      %mask = splat %yes : i1[64]
      store %places, %mask, %lanes
      %steps = splat %n : i32[64]
      %next = addptr %places, %steps bytes=4 : ptr[64]
      yield %next
    }
  })");
  EXPECT_FALSE(Views(fn).viewOf(find(fn, Opcode::Store).operands[0]));
  opt::optimize(fn);
  ir::verify(fn);
  EXPECT_EQ(fn.type(find(fn, Opcode::For).result()), ir::Type(ir::Scalar::I64));
  EXPECT_EQ(Views(fn).viewOf(find(fn, Opcode::Store).operands[0]).value().base, fn.body().args[0]);
}

}  // namespace
}  // namespace tilework::analysis
