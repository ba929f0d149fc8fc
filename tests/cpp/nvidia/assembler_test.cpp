#include "nvidia/assembler.h"

#include <sys/stat.h>

#include "ir_test_support.h"

namespace tilework::nvidia {
namespace {

using testing::errorOf;

std::string makeProgram(const std::string& path, const std::string& script = "") {
  writeFile(path, "#!/bin/sh\n" + script);
  chmod(path.c_str(), 0755);
  return path;
}

TEST(Assembler, ReadsRegistersSpillsAndWarnings) {
  Assembly assembly{.log =
                        "ptxas info    : (C7510) Potential Performance Loss: wgmma instructions are serialized\n"
                        "    40 bytes stack frame, 36 bytes spill stores, 52 bytes spill loads\n"
                        "ptxas info    : Used 168 registers, used 1 barriers"};
  readLog(assembly);
  EXPECT_EQ(assembly.registers, 168);
  EXPECT_EQ(assembly.spillBytes, 36);
  EXPECT_EQ(assembly.warnings.size(), 1U);
}

TEST(Assembler, PrefersTheSettingThenNvidiasWheelThenTheToolkitThenOtherPackages) {
  const TemporaryFolder folder;
  AssemblerPlaces places{"", {folder.path() + "/packages"}, {folder.path() + "/bin"}};
  EXPECT_FALSE(findAssembler(places));
  EXPECT_NE(errorOf([&] { reportMissingAssembler(places); }).message().find(folder.path() + "/bin/ptxas"),
            std::string::npos);
  for (const char* place : {"/packages/torch/bin/ptxas", "/bin/ptxas", "/packages/nvidia/cuda_nvcc/bin/ptxas"}) {
    const std::string path = makeProgram(folder.path() + place);
    EXPECT_EQ(findAssembler(places)->path, path);
  }
  places.setting = "driver";
  EXPECT_FALSE(findAssembler(places));
  places.setting = folder.path() + "/absent";
  EXPECT_EQ(errorOf([&] { findAssembler(places); }).code(), "no-assembler");
}

TEST(Assembler, AFailureQuotesItsOutput) {
  const TemporaryFolder folder;
  const std::string ptxas = makeProgram(folder.path() + "/ptxas", "echo no good >&2; exit 3");
  const Error error = errorOf([&] { assemble(ptxas, "", "sm_90a", true); });
  EXPECT_EQ(error.code(), "assembler-failed");
  EXPECT_TRUE(error.message().ends_with("no good\n(exit status 3)")) << error.message();
}

}  // namespace
}  // namespace tilework::nvidia
