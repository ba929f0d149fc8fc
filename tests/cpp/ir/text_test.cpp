#include "ir/builder.h"
#include "ir/printer.h"
#include "ir/spelling.h"
#include "ir_test_support.h"

namespace tilework::ir {
namespace {

using testing::errorOf;

constexpr const char* kEveryForm = R"(kernel "sum"(%0: ptr "x" divisor=16 alias=1, %1: i32 "n" non_negative) {
  %2 = const -1 : i32 at "a.py":3:4:5
  %3 = const 0.1 : f32 at 4:0:1
  %4 = for %1, %2, %2, %3 stages=2 : f32 at "b.py":1:2:3 (%5: i32, %6: f32) {
    %7 = cmp %5, %1 predicate=lt_u : i1
    assert %7 "a \"quoted\"\n\x09line"
    %8 = if %7 : f32 {
      yield %6
    } {
      yield %3
    }
    yield %8
  }
  %9 = splat %4 : f32[4,2]
  %10, %11 = split %9 : f32[4], f32[4]
  %12 = transpose %9 order=[1,0] : f32[2,4]
}
)";

TEST(IrText, RoundTripsEveryForm) {
  const Function fn = parse(kEveryForm);
  verify(fn);
  EXPECT_EQ(print(fn, {.locations = true}), kEveryForm);
  EXPECT_EQ(print(fn).find(" at "), std::string::npos);
  EXPECT_EQ(fn.parameters[0], (Parameter{"x", 16, false, 1}));
}

TEST(IrText, RoundTripsEveryOpOfTheTable) {
  Function fn;
  Builder b(fn);
  const Value operand = b.i32(7);
  for (int i = 1; i < opcodeCount(); ++i) {
    const auto code = static_cast<Opcode>(i);
    b.create(code, {operand, operand}, {Scalar::Ptr}, Attributes(attributesOf(code).size() + i % 3, i % 4 - 1));
  }
  const Function read = parse(print(fn));
  ASSERT_EQ(read.body().ops.size(), fn.body().ops.size());
  for (const OpId id : fn.body().ops) {
    EXPECT_EQ(read[id].code, fn[id].code);
    EXPECT_EQ(read[id].attrs, fn[id].attrs) << printOp(fn, id);
  }
}

TEST(IrText, NumbersValuesInPrintingOrder) {
  Function fn;
  Builder b(fn);
  b.i32(1);
  b.i32(2);
  b.i32(3);
  fn.body().ops = {fn.body().ops[2], fn.body().ops[0]};
  EXPECT_EQ(print(fn), "kernel \"\"() {\n  %0 = const 3 : i32\n  %1 = const 1 : i32\n}\n");
}

TEST(IrText, SpellsEveryNarrowConstantExactly) {
  for (const Scalar type : {Scalar::I8, Scalar::F8E4M3, Scalar::F8E5M2, Scalar::F16, Scalar::BF16}) {
    for (uint64_t bits = 0; bits < uint64_t{1} << bitsOf(type); ++bits) {
      ASSERT_EQ(readConstant(type, spellConstant(type, bits)), bits);
    }
  }
  EXPECT_EQ(spellConstant(Scalar::F32, 0xFF800000), "-inf");
  EXPECT_EQ(spellConstant(Scalar::F32, 0x7FC00001), "0x7fc00001");
}

TEST(IrText, LocatesSyntaxErrors) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"%b = frobnicate %a : i32", "no op 'frobnicate'"},
      {"%b = add %a, %c : i32", "%c is not defined"},
      {"%a = const 1 : i32", "already defined"},
      {"%b = const 300 : i8", "not a constant"},
      {"%b = abs %a : i33", "no type 'i33'"},
      {"%b = abs %a", "1 results have 0 types"},
      {"%b = abs %a axis=0 : i32", "has no 'axis'"},
      {"assert %a \"open", "does not end"},
  };
  for (const auto& [line, message] : mistakes) {
    const std::string text = "kernel \"k\"(%a: i32) {\n" + line + "\n}";
    const Error error = errorOf([&] { parse(text); });
    EXPECT_EQ(error.code(), "ir-syntax") << line;
    EXPECT_EQ(error.span().line, 2) << line;
    EXPECT_NE(error.message().find(message), std::string::npos) << error.what();
  }
}

TEST(IrText, RejectsEveryTruncation) {
  const std::string_view text = kEveryForm;
  for (size_t length = 0; length + 1 < text.size(); ++length) {
    EXPECT_EQ(errorOf([&] { parse(text.substr(0, length)); }).code(), "ir-syntax") << length;
  }
}

TEST(Verifier, NamesTheBrokenRule) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"%r = add %i : i32", "number of operands"},
      {"%r = add %i, %f : i32", "types differ"},
      {"%r = add %i, %t : i32", "shapes differ"},
      {"%r = fadd %i, %i : i32", "takes f16"},
      {"%r = add %f, %f : f32", "takes integers"},
      {"%r = sext %i : i8", "does not convert"},
      {"%r = cmp %f, %f predicate=lt_u : i1", "floats are signed"},
      {"%r = cmp %i, %i predicate=99 : i1", "out of range"},
      {"%r = broadcast %t : i32[8]", "extent of 1"},
      {"%r = reshape %t : i32[2,3]", "keeps a tile's elements"},
      {"%r = transpose %t order=[1] : i32[4]", "permutation"},
      {"%r = dot %t, %t, %t : i32[4]", "dot takes"},
      {"%r = load %i, %c, %i : i32", "takes pointers"},
      {"%r = atomic %p, %c, %f kind=xor : f32", "no such atomic"},
      {"%r = iota : i32[0]", "extents are positive"},
      {"if %c {\n}", "number of regions"},
      {"%r = if %c : i32 {\nyield %i\n} {\nyield %f\n}", "yields the wrong types"},
      {"for %i, %i, %i (%k: i64) {\n}", "takes the wrong types"},
      {"%r = reduce %t : i32 (%a: i32, %b: i32) {\nbarrier\nyield %a\n}", "only pure ops"},
  };
  for (const auto& [line, message] : mistakes) {
    const Function fn = parse("kernel \"k\"(%i: i32, %f: f32, %c: i1, %p: ptr) {\n%t = iota : i32[4]\n" + line + "\n}");
    const Error error = errorOf([&] { verify(fn); });
    EXPECT_EQ(error.code(), "invalid-ir") << line;
    EXPECT_NE(error.message().find(message), std::string::npos) << error.what();
  }
}

TEST(Verifier, ChecksDominance) {
  Function fn;
  Builder b(fn);
  Value inner;
  b.ifThen(b.boolean(true), [&] { inner = b.i32(1); });
  verify(fn);
  b.add(inner, inner);
  EXPECT_NE(errorOf([&] { verify(fn); }).message().find("does not reach, in `%2 = add %1, %1"), std::string::npos);
}

}  // namespace
}  // namespace tilework::ir
