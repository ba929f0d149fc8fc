// This process, and programs that it starts.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tilework {

struct ProgramResult {
  bool succeeded = false;
  std::string output;  ///< Both streams, and how the program ended if it failed.
};

/// Runs `command[0]`, a path, and waits for it. Does not copy this process, so it is quick in a large one.
ProgramResult runProgram(const std::vector<std::string>& command);

/// Changes whenever the binary that holds Tilework does.
const std::string& buildIdentity();

/// Calls `work` for each index below `count`, on as many threads as this process has cores. Afterwards
/// throws what the first index to fail threw.
void forEachInParallel(size_t count, const std::function<void(size_t)>& work);

}  // namespace tilework
