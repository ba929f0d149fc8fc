// Host memory as the interpreter sees it: checked against the valid ranges, and watched for changes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "interp/interpreter.h"

namespace tilework::interp {

class Memory {
 public:
  explicit Memory(const std::optional<std::vector<MemoryRange>>& ranges) : ranges_(ranges) {}

  uint64_t read(uint64_t address, ir::Scalar type);
  void write(uint64_t address, ir::Scalar type, uint64_t bits);

  /// How many writes have changed something.
  uint64_t version() const { return version_; }

 private:
  void* reach(uint64_t address, uint64_t bytes, bool writing);

  const std::optional<std::vector<MemoryRange>>& ranges_;
  MemoryRange recent_;
  uint64_t version_ = 0;
};

/// What an atomic of this kind leaves in memory.
uint64_t atomicUpdate(ir::AtomicKind kind, ir::Scalar type, uint64_t old, uint64_t operand);

}  // namespace tilework::interp
