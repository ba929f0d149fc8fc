// Counts the arithmetic and the memory traffic of one launch, without running it.
//
// Control flow alone is interpreted for many programs, which says how often each op runs. Addresses and masks are
// interpreted for a few, which says how much of each access is masked off, and where it lands.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ir/function.h"

namespace tilework::measure {

/// What one op does in the whole launch.
struct Count {
  SourceSpan span;
  double operations = 0;  ///< Those on floats, or a product's. A multiply-add is two.
  bool isProduct = false;
  ir::Scalar element = ir::Scalar::F32;  ///< Of a product's operands.
  bool isTf32 = false;
  double bytesRead = 0;
  double bytesWritten = 0;
  uint64_t begin = UINT64_MAX;  ///< The addresses that it was seen to touch.
  uint64_t end = 0;
};

struct Work {
  std::vector<Count> counts;
  /// False if control flow or addresses follow from atomics, inline assembly or data that only a sample of the programs
  /// has read, or if a loop did not end.
  bool isComplete = true;
  bool isSampled = false;
};

class WorkCounter {
 public:
  /// `fn` comes from opt::specialize.
  explicit WorkCounter(ir::Function fn);

  /// Whether the count depends on what the arguments point to.
  bool readsMemory() const;

  /// Gives the bits at an address, or 0 if it is not the kernel's.
  using Reader = std::function<uint64_t(uint64_t address, int bytes)>;
  Work count(std::array<int, 3> grid, std::span<const uint64_t> arguments, const Reader& read) const;

 private:
  ir::Function whole_;
  ir::Function control_;
  ir::Function addresses_;
};

}  // namespace tilework::measure
