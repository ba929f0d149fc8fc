// The choices a user can make about GPU code. None of them changes a kernel's meaning, beyond float rounding.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace tilework::gpu {

struct Options {
  int numWarps = 4;  ///< A power of two up to 32.
  int numStages = 3;
  int maxRegisters = 0;  ///< For each thread; 0 leaves it to the compiler.
  bool fuseMultiplyAdd = true;
  bool offsetsFit32Bits = false;  ///< As in opt::Facts.
  /// Names of transformations to leave out, for bisecting.
  std::vector<std::string> disabled;

  bool allows(std::string_view transformation) const {
    return std::find(disabled.begin(), disabled.end(), transformation) == disabled.end();
  }
};

}  // namespace tilework::gpu
