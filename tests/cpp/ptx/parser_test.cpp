#include "ptx/parser.h"

#include <gtest/gtest.h>

#include "support/error.h"

namespace tilework::ptx {
namespace {

constexpr std::string_view kText = R"(.version 8.7
.global .align 1 .b8 note[3] = {104, 105};
.extern .func (.param .b32 result) vprintf(.param .b64 a, .param .b64 b);
.visible .entry k(.param .u64 .ptr .global .align 1 p, .param .align 64 .b8 map[128]) .reqntid 64, 2 {
  .reg .b32 %r<4>, %r;  /* two
  lines */
  .loc 1 7 3
  { top: @!%p ld.shared::cta.v2.b32 {%r0, _}, [%r1+-8]; }
  shfl.sync.up.b32 %r0|%p, 0f3F800000, -1.5e-1, 0x10;
}
.file 1 "a.py"
.section .debug_info { .b8 1 }
)";

TEST(PtxParser, ReadsDeclarations) {
  const Module module = parse(kText);
  EXPECT_EQ(module.variables.at(0).initializer, (std::vector<uint64_t>{104, 105}));
  EXPECT_EQ(module.files.at(1), "a.py");
  const Function& kernel = module.functions.at(1);
  EXPECT_EQ(kernel.parameters.at(0).alignment, 8);
  EXPECT_EQ(kernel.parameters.at(1).bytes(), 128);
  EXPECT_EQ(kernel.directives.at("reqntid"), (std::vector<uint64_t>{64, 2}));
  EXPECT_EQ(kernel.scopes.at(0).ranges.at("%r").rangeSize, 4);
  EXPECT_EQ(kernel.scopes.at(1).labels.at("top"), 0);
}

TEST(PtxParser, ReadsInstructions) {
  const Module module = parse(kText);
  const Instruction& load = module.functions.at(1).instructions.at(0);
  EXPECT_TRUE(load.guard->negated);
  EXPECT_EQ(load.modifiers, (std::vector<std::string_view>{"shared::cta", "v2", "b32"}));
  EXPECT_EQ(load.operands.at(1).elements.at(0).bits, static_cast<uint64_t>(-8));
  EXPECT_EQ(load.line, 8);
  EXPECT_EQ(load.origin, (Origin{1, 7, 3}));
  const std::vector<Operand>& operands = module.functions.at(1).instructions.at(1).operands;
  EXPECT_EQ(operands.at(0).kind, Operand::Kind::Pair);
  EXPECT_EQ(operands.at(1).bits, 0x3F800000);
  EXPECT_EQ(operands.at(2).bits, 0xBFC3333333333333);
  EXPECT_EQ(operands.at(3).bits, 16);
}

TEST(PtxParser, LocatesErrors) {
  try {
    parse(".entry k() {\n  add.s32 %r0 %r1;\n}");
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), "ptx-syntax");
    EXPECT_EQ(error.span().line, 2);
    EXPECT_EQ(error.span().column, 14);
  }
}

TEST(PtxParser, RejectsEveryTruncationOfABody) {
  for (size_t size = kText.find(".entry") + 1; size < kText.find("}\n.file"); ++size) {
    EXPECT_THROW(parse(kText.substr(0, size)), Error) << size;
  }
}

}  // namespace
}  // namespace tilework::ptx
