// Runs a compiled program over a grid.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/abi.h"
#include "cpu/compile.h"
#include "llvm/loader.h"

namespace tilework::cpu {

/// Safe to launch from several threads.
class Kernel {
 public:
  /// Loads the program's object.
  explicit Kernel(Program program);

  /// `arguments` holds the zero-extended bits of each parameter. `poll`, if any, is called now and then on this thread,
  /// and may throw to stop the launch. Also throws "assertion-failed" and "deadlock".
  void launch(std::array<int, 3> grid, const uint64_t* arguments, void (*poll)() = nullptr) const;

  const Program& program() const { return program_; }
  Entry entry() const { return entry_; }

 private:
  Program program_;
  llvm::LoadedObject object_;
  Entry entry_;
};

}  // namespace tilework::cpu
