// %tid.x and its relatives.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "sim/program.h"

namespace tilework::sim {

struct ThreadPlace {
  uint32_t thread = 0;
  uint32_t threads = 0;
  std::array<uint32_t, 3> block{};
  std::array<uint32_t, 3> grid{};
  uint32_t clusterSize = 1;
  uint32_t multiprocessor = 0;
  uint32_t dynamicSharedBytes = 0;
};

/// Null if the name is not that of a special register which keeps one value for a thread's whole life.
SpecialRegister specialRegisterNamed(std::string_view name);

}  // namespace tilework::sim
