// Opcodes, their traits, and the enumerations that their attributes hold. ops.def documents each op.
#pragma once

#include <cstdint>
#include <string_view>

#include "support/minifloat.h"

namespace tilework::ir {

enum class Opcode : uint8_t {
#define TW_OP(name, text, operands, attributes, traits) name,
#include "ir/ops.def"
#undef TW_OP
};

enum Trait : uint8_t {
  kPure = 1,                 ///< No effects and no faults: may be moved, repeated or dropped.
  kElementwise = 2 | kPure,  ///< Each element of the result depends on the same element of each operand.
  kCommutative = 4,
  kReads = 8,     ///< Reads global memory.
  kWrites = 16,   ///< Writes global memory.
  kEffect = 32,   ///< Has some other effect.
  kControl = 64,  ///< Has the effects of its regions.
};

struct OpInfo {
  std::string_view name;
  int operandCount;             ///< -1 for any number.
  std::string_view attributes;  ///< Names separated by spaces; one that ends in "..." takes all the rest.
  int traits;
};

const OpInfo& infoOf(Opcode code);
int opcodeCount();
inline bool has(Opcode code, Trait trait) { return (infoOf(code).traits & trait) == trait; }

/// Floats use the signed forms. With a NaN operand only Ne is true.
enum class Predicate : uint8_t { Eq, Ne, Lt, Le, Gt, Ge, LtU, LeU, GtU, GeU };
/// Matters for f32 operands only. Tf32 lets a target drop their low 13 bits; Tf32x3 lets it use three such products.
enum class DotPrecision : uint8_t { Ieee, Tf32, Tf32x3 };
enum class Eviction : uint8_t { Normal, First, Last };
/// Add covers floats too. The others take i32 and i64.
enum class AtomicKind : uint8_t { Add, And, Or, Xor, MinS, MinU, MaxS, MaxU, Exchange };
enum class MemoryOrder : uint8_t { Relaxed, Acquire, Release, AcquireRelease };
enum class MemoryScope : uint8_t { Block, Device, System };

}  // namespace tilework::ir
