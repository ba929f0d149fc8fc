// Runs IR natively, through the system's libLLVM.
#pragma once

#include <vector>

#include "cpu/kernel.h"
#include "ir_test_support.h"
#include "llvm/provider.h"

namespace tilework::testing {

inline cpu::Kernel native(const ir::Function& fn, const cpu::Isa& isa = cpu::chooseIsa("")) {
  ir::verify(fn);
  cpu::Program program = cpu::compile(fn, isa);
  program.object = llvm::compileToObject(program.llvm, cpu::kTriple, "system");
  return cpu::Kernel(std::move(program));
}

class WithLlvm : public ::testing::Test {
 protected:
  void SetUp() override {
    const Error error = errorOf([] { llvm::compileToObject("", cpu::kTriple, "system"); });
    if (error.code() == "no-llvm") GTEST_SKIP() << error.message();
  }
};

/// Runs a test once for each instruction set that this machine has.
class OnEveryIsa : public WithLlvm, public ::testing::WithParamInterface<const cpu::Isa*> {
 protected:
  void SetUp() override {
    if (!cpu::hostSupports(*GetParam())) GTEST_SKIP() << "this processor lacks " << GetParam()->name;
    WithLlvm::SetUp();
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name that is being declared.
#define TW_ON_EVERY_ISA(Suite)                                                                      \
  using Suite = testing::OnEveryIsa;                                                                \
  INSTANTIATE_TEST_SUITE_P(Cpu, Suite, ::testing::Values(&cpu::kSse42, &cpu::kAvx2, &cpu::kAvx512), \
                           [](const auto& each) { return strf("v{}", each.param->level); })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace tilework::testing
