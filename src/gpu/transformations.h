// The optional transformations of GPU code, which settings and the autotuner can overrule. docs/gpu.md describes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tilework::gpu {

enum class Transformation : uint8_t {
  Pipeline,
  Tma,
  TmaStore,
  Prefetch,
  Persistence,
  Multicast,
  Deepen,
  Wgmma,
  Swap,
  Split,
  Overlap,
  FrontLoad,
  Stagger,
  Turns,
  Shortcuts,
  DeferSums,
  Realign,
  Rereads,
  Keep,
  Lookahead,
  Crowd,
  Fit,
  Reciprocals,
  EarlyStart,
  Producer,
  Compact,
};

std::string_view nameOf(Transformation transformation);

/// Bit i of each mask stands for transformation i.
struct Overrides {
  uint32_t disabled = 0;
  uint32_t forced = 0;  ///< Applied wherever they are legal, whatever the compiler expects them to gain.

  static uint32_t bitOf(Transformation transformation) { return 1U << static_cast<int>(transformation); }
  /// Takes a name, or "all". Throws "bad-setting".
  static uint32_t bitsNamed(std::string_view name);
  /// Takes one of the results of `items`.
  static Overrides parse(std::string_view item);

  bool allows(Transformation transformation) const { return (disabled & bitOf(transformation)) == 0; }
  bool forces(Transformation transformation) const { return (forced & ~disabled & bitOf(transformation)) != 0; }
  /// Such as "-stagger" for one that is disabled, and "+multicast" for one that is forced.
  std::vector<std::string> items() const;

  Overrides operator|(Overrides other) const { return {disabled | other.disabled, forced | other.forced}; }
};

}  // namespace tilework::gpu
