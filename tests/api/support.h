// These tests see only the public headers and the shared library, as a user's program does.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <tilework/tilework.hpp>
#include <vector>

namespace tl = tilework::language;
using namespace tilework::literals;
using tilework::Kernel, tilework::Module, tl::all, tl::none, tl::Pointer, tl::Tile;

inline const std::string kImports = "import triton\nimport triton.language as tl\n";

/// Its first line is the third of the file.
inline Module parsed(const std::string& source) { return Module::parse(kImports + source, "kernels.py"); }

template <typename Action>
tilework::Error errorOf(Action action) {
  try {
    action();
  } catch (const tilework::Error& error) {
    return error;
  }
  return tilework::Error(tw_error_new("none", "nothing was thrown"));
}

inline testing::AssertionResult says(const tilework::Error& error, const char* code, const std::string& words) {
  if (error.code() == code && std::string(error.what()).find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << error.code() << ": " << error.what();
}

#define EXPECT_REFUSED(statement, code, words) EXPECT_TRUE(says(errorOf([&] { statement; }), code, words))

class OnEveryTarget : public testing::TestWithParam<const char*> {
 protected:
  template <typename Body>
  static Kernel kernel(Body body) {
    return Kernel("test", body).on(GetParam());
  }
};

#define RUN_ON_EVERY_TARGET(Suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("interpreter", "cpu", "sm_90a"), \
                           [](const auto& test) { return test.param; })
