// The factors of an int8 product go several to an i32, which one instruction multiplies and sums.
#pragma once

#include "cpu/isa.h"
#include "ir/builder.h"

namespace tilework::cpu {

/// The attribute of a prepared `dot`. Pairs are i16 and quads are i8.
enum class Packing : uint8_t { None, Pairs, Quads };

/// VNNI takes one factor as unsigned, so each byte on the left has 128 added.
inline constexpr uint32_t kBiasOfQuads = 0x80808080;

inline int factorsIn(Packing packing) { return 1 << static_cast<int>(packing); }

Packing packingFor(const ir::Function& fn, const ir::Op& dot, const Isa& isa);

/// Cuts the axis into equal parts, and puts element k of each into one i32.
ir::Value packed(ir::Builder& b, ir::Value matrix, int axis, Packing packing);

void biasQuads(ir::Function& fn);

}  // namespace tilework::cpu
