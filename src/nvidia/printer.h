// Prints legal thread IR as a PTX module.
#pragma once

#include <string>

#include "ir/function.h"

namespace tilework::nvidia {

/// Names that `machine` and `compute` ops may use in their text.
inline constexpr const char* kSharedMemorySymbol = "tw_shared";
inline constexpr const char* kTensorMapSymbol = "tw_map";  ///< Followed by its number.

struct ModuleHeader {
  std::string architecture;
  std::string entry;
  int threads = 0;
  int clusterSize = 1;
  int maxRegisters = 0;  ///< 0 for no limit.
  int tensorMaps = 0;
  bool mayFuse = true;
  /// Has rings or asynchronous products. A call would make the assembler serialise them, so a failed assertion only
  /// traps; and unrolling gains nothing there but costs registers and assembly time.
  bool isAsynchronous = false;
  /// The assembler is not to trade registers for more blocks.
  bool prefersRegisters = false;
  /// For the checker. Other code has one place for each line, which keeps its text short.
  bool hasExactColumns = false;
};

std::string printModule(const ir::Function& fn, const ModuleHeader& header);

/// A valid PTX identifier that resembles the kernel's name.
std::string entryName(const std::string& name);

}  // namespace tilework::nvidia
