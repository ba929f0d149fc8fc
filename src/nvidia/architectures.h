// What each generation of NVIDIA's GPUs has, as far as our code uses it.
#pragma once

#include <span>
#include <string_view>

#include "gpu/chip.h"

namespace tilework::nvidia {

struct Architecture {
  std::string_view name;
  int capability = 0;
  /// Newer chips get portable PTX, since none of their own instructions is used.
  std::string_view ptxTarget;
  int warpsPerMultiprocessor = 0;
  int sharedKilobytes = 0;  ///< Of a multiprocessor.

  // Ampere added cp.async, L2 cache policies, min.NaN, conversions to bf16, and products of bf16 and tf32.
  bool isAmpereOrLater() const { return capability >= 80; }
  bool hasFloat8() const { return capability >= 89; }
  bool hasBFloat16Arithmetic() const { return capability >= 90; }
  bool hasTallDoubleProducts() const { return capability >= 90; }
  bool hasMatrixStores() const { return capability >= 90; }
  bool hasCopyEngine() const { return capability >= 90; }
  /// wgmma, with TMA and the trading of registers that make it worth a producer.
  bool hasWarpGroups() const { return ptxTarget == "sm_90a"; }

  gpu::Chip chip() const;
};

/// The first is Hopper.
std::span<const Architecture> knownArchitectures();

/// A name that is not known, such as "sm_87" or "sm_130", gets the nearest older chip's code. Throws "unsupported-gpu".
const Architecture& architectureNamed(std::string_view name);

}  // namespace tilework::nvidia
