// A kernel decoded into a flat list of instructions, each with the function that executes it for one warp.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ptx/syntax.h"
#include "sim/numbers.h"
#include "support/source.h"

namespace tilework::sim {

inline constexpr int kWarpSize = 32;
inline constexpr int kWarpsPerGroup = 4;

using LaneMask = uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

/// Iterates over the lanes of a mask.
struct Lanes {
  LaneMask mask;

  Lanes begin() const { return *this; }
  static Lanes end() { return {0}; }
  int operator*() const { return std::countr_zero(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const Lanes&) const = default;
};

/// Indexes a warp's registers. Constants, special registers and predicates are registers too.
using Reg = uint32_t;
inline constexpr Reg kZero = 0;
inline constexpr Reg kSink = 1;  ///< Takes results that nobody reads.

enum class Space : uint8_t { Generic, Global, Shared, Parameter, Local };

/// A generic address has its space in the top byte, which is zero in the host's pointers.
inline constexpr int kWindowShift = 56;
inline uint64_t windowOf(Space space) {
  return space <= Space::Global ? 0 : static_cast<uint64_t>(space) << kWindowShift;
}
/// As on Hopper, the system keeps the first kilobyte of shared memory.
inline constexpr uint32_t kSharedStart = 1024;
/// Also as on Hopper, a shared address has its block's rank in the top byte, even when the block is one's own.
inline constexpr int kRankShift = 24;

struct Address {
  Space space = Space::Generic;
  Reg base = kZero;
  uint64_t offset = 0;
  bool reachesCluster = false;  ///< May name another block's shared memory.
};

/// Which lanes must have reached an instruction before any of them executes it.
enum class Convergence : uint8_t { None, Members, Warp };
enum class Step : uint8_t { Done, Blocked };

class Context;
struct Instruction;
using Handler = Step (*)(Context&);
using BitsFunction = uint64_t (*)(const Instruction&, uint64_t, uint64_t, uint64_t);
using FloatFunction = double (*)(double, double, double);

/// Each family of instructions uses the fields that it needs.
struct Instruction {
  Handler run = nullptr;
  Reg guard = kZero;
  bool guardNegated = true;
  Convergence convergence = Convergence::None;
  Reg members = kZero;
  std::vector<Reg> results;
  std::vector<Reg> inputs;
  std::vector<Address> addresses;
  bool touchesWgmmaRegisters = false;

  Type type;
  Type sourceType;
  Type secondSourceType;
  RoundingMode rounding = RoundingMode::Nearest;
  BitsFunction bitsFunction = nullptr;
  FloatFunction floatFunction = nullptr;
  uint32_t immediate = 0;  ///< A branch target, a size, a count or a variant.
  uint32_t flags = 0;      ///< Each family names its own.

  const ptx::Instruction* source = nullptr;

  bool has(uint32_t flag) const { return (flags & flag) != 0; }
};

struct ThreadPlace;
using SpecialRegister = uint64_t (*)(const ThreadPlace&);

struct Kernel {
  struct Parameter {
    size_t offset;
    size_t bytes;
  };

  const ptx::Function* source = nullptr;
  std::vector<Instruction> instructions;
  std::vector<Parameter> parameters;
  std::vector<std::string_view> registerNames;  ///< One for each register; empty for constants.
  std::map<uint64_t, Reg> constants;
  std::map<uint64_t, Reg> sharedAddresses;  ///< Constants, apart from the block's rank.
  std::map<Reg, SpecialRegister> specialRegisters;
  std::vector<bool> isWgmmaRegister;
  uint32_t staticSharedEnd = kSharedStart;
  uint32_t dynamicSharedStart = kSharedStart;
  size_t localBytes = 0;
  uint32_t clusterSize = 1;

  /// The product of a directive's values, such as .reqntid's; 0 without the directive.
  uint64_t directive(std::string_view name) const;
};

struct Program {
  ptx::Module syntax;
  std::map<std::string_view, std::vector<std::byte>> globals;  ///< Read-only, since launches share them.
  std::map<std::string_view, Kernel> kernels;

  /// The place in the user's source that .loc gives, if any.
  SourceSpan origin(const ptx::Instruction& instruction) const;
};

/// "PTX line 12: add.s32 %r1, %r2, 1;", with long register lists cut short.
std::string describe(const ptx::Instruction& instruction);

}  // namespace tilework::sim
