// Runs tile IR on host memory, with the meaning that ir::ScalarOp gives each op: the oracle for every other target.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/function.h"

namespace tilework::interp {

/// The addresses from `begin` up to, but without, `end`.
struct MemoryRange {
  uint64_t begin = 0;
  uint64_t end = 0;
  bool writable = true;
};

struct Options {
  /// If given, any other access is the located error "out-of-bounds", or "read-only" for a write.
  std::optional<std::vector<MemoryRange>> memory;
  /// Called now and then on the calling thread. It may throw to stop the launch.
  std::function<void()> poll;
};

/// Runs every program of the grid, x fastest, one at a time; a program that waits for others lets them run.
/// `arguments` holds the zero-extended bits of each parameter. A failed `assert` throws "assertion-failed", and
/// programs that all wait while memory no longer changes throw "deadlock".
void run(const ir::Function& fn, std::array<int, 3> grid, std::span<const uint64_t> arguments,
         const Options& options = {});

}  // namespace tilework::interp
