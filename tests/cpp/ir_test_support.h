// Helpers for tests whose kernels are written as IR text.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "ir/parser.h"
#include "ir/verifier.h"
#include "support/error.h"

namespace tilework::testing {

/// Ops are located in the text, under the name "test.ir".
inline ir::Function verified(const std::string& text) {
  ir::Function fn = ir::parse(text, "test.ir", true);
  ir::verify(fn);
  return fn;
}

template <typename T>
uint64_t addressOf(const std::vector<T>& values) {
  return reinterpret_cast<uint64_t>(values.data());
}

/// What `action` throws; its code is "none" if it returns.
inline Error errorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {ErrorKind::User, "none", "nothing was thrown"};
}

}  // namespace tilework::testing
