// What the environment says about compiling; docs/runtime.md lists the variables.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpu/transformations.h"
#include "nvidia/assembler.h"

namespace tilework::runtime {

struct Settings {
  std::string cacheFolder;  ///< Empty for no disk cache.
  int64_t cacheBytes = int64_t{1} << 30;
  std::string dumpFolder;
  gpu::Overrides overrides;
  nvidia::AssemblerPlaces assemblerPlaces;
  std::string assemblerOptions;

  static Settings fromEnvironment();
};

/// Empty if it is not set.
std::string environmentVariable(const char* name);
/// The folders of PATH.
std::vector<std::string> searchPath();

}  // namespace tilework::runtime
