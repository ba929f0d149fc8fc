// What the front end takes on; docs/limits.md states them. Each keeps a runaway kernel to a second or so.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tilework::frontend {

/// Of one function.
inline constexpr size_t kMaxSourceBytes = 2 << 20;
/// Of one string, or one integer, that a kernel computes at compile time.
inline constexpr size_t kMaxStringBytes = 1 << 20;
inline constexpr int64_t kMaxIntegerBits = 4096;
inline constexpr int64_t kMaxTupleWeight = 1 << 16;
inline constexpr int kMaxTupleDepth = 64;

// These bound the depth of our own stack.
inline constexpr int kMaxSyntaxDepth = 400;
inline constexpr int kMaxEvaluationDepth = 1500;
inline constexpr int kMaxRegionDepth = 128;
inline constexpr int kMaxCallDepth = 100;

/// A step is about the work of evaluating one operator on constants.
inline constexpr int64_t kMaxSteps = 10'000'000;
inline constexpr size_t kMaxOps = 500'000;

}  // namespace tilework::frontend
