#include "cpu/isa.h"

#include <array>

#include "support/error.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace tilework::cpu {
namespace {

#if defined(__x86_64__)
/// The compiler's checks cover whether the operating system saves the registers.
int hostLevel() {
  const auto leafHas = [](unsigned leaf, unsigned wanted) {
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    return __get_cpuid(leaf, &a, &b, &c, &d) != 0 && (c & wanted) == wanted;
  };
  if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("popcnt")) return 1;
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2") ||
      !leafHas(1, bit_F16C | bit_MOVBE) || !leafHas(0x80000001, bit_LZCNT)) {
    return 2;
  }
  const bool wide = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return wide ? 4 : 3;
}

bool hostHasVnni() { return __builtin_cpu_supports("avx512vnni"); }

std::string brand() {
  constexpr unsigned kFirstLeaf = 0x80000002;
  std::array<unsigned, 13> words{};
  for (unsigned leaf = 0; leaf < 3; ++leaf) {
    unsigned* part = &words[4 * leaf];
    __get_cpuid(kFirstLeaf + leaf, part, part + 1, part + 2, part + 3);
  }
  return reinterpret_cast<const char*>(words.data());
}
#else
int hostLevel() { return 0; }
bool hostHasVnni() { return false; }
std::string brand() { return {}; }
#endif

}  // namespace

bool hostSupports(const Isa& isa) {
  static const int kLevel = hostLevel();
  return isa.level <= kLevel && (!isa.hasVnni || hostHasVnni());
}

const char* processorName() {
  // A virtual machine may give one brand for several generations.
  static const std::string kName = strf("{} at level {}", brand(), hostLevel());
  return kName.c_str();
}

const Isa& chooseIsa(std::string_view name) {
  for (const Isa* isa : kInstructionSets) {
    if (hostSupports(*isa) && (name.empty() || name == isa->name)) return *isa;
    if (name == isa->name) userError("unsupported-cpu", "this processor lacks {}", name);
  }
  if (name.empty()) fail(ErrorKind::Environment, "unsupported-cpu", "native code needs x86-64 with SSE4.2");
  userError("unknown-isa", "there is no instruction set '{}'; choose from sse4.2, avx2, avx512 and avx512vnni", name);
}

}  // namespace tilework::cpu
