// The x86-64 instruction sets that we generate code for.
#pragma once

#include <array>
#include <string_view>

namespace tilework::cpu {

struct Isa {
  std::string_view name;
  int level;  ///< Of the x86-64 psABI.
  int vectorBytes;
  int registers;
  /// How many elements one trip of a fused loop handles. LLVM splits what one register cannot hold.
  int lanes;
  bool hasVnni = false;

  /// Both came with AVX2.
  bool hasFma() const { return level >= 3; }
  bool convertsF16() const { return level >= 3; }
  bool masksAccessesOf(int elementBytes) const { return level >= 4 || (level == 3 && elementBytes >= 4); }
  bool masksGathersOf(int elementBytes) const { return level >= 4 && elementBytes >= 4; }
};

inline constexpr Isa kSse42{"sse4.2", 2, 16, 16, 8};
inline constexpr Isa kAvx2{"avx2", 3, 32, 16, 16};
inline constexpr Isa kAvx512{"avx512", 4, 64, 32, 16};
inline constexpr Isa kAvx512Vnni{"avx512vnni", 4, 64, 32, 16, true};
/// Each includes those after it.
inline constexpr std::array kInstructionSets{&kAvx512Vnni, &kAvx512, &kAvx2, &kSse42};

bool hostSupports(const Isa& isa);
/// As its maker gives it.
const char* processorName();

/// The best that this machine has, if `name` is empty. Throws "unknown-isa", or "unsupported-cpu" if it lacks it.
const Isa& chooseIsa(std::string_view name);

}  // namespace tilework::cpu
