// Which matrix instruction computes a product, and how its operands are spread over lanes.
//
// Each instruction is given b as its left operand and a as its right, so that a lane holds a piece of one row of the
// result. An instruction does not care which 16 columns and which terms it is given, so they are picked to leave each
// lane runs of 16 bytes. Those move in one access, and a result is already laid out as the next product's left operand.
#pragma once

#include "amd/architectures.h"
#include "gpu/fragments.h"

namespace tilework::amd {

inline constexpr int kWaveColumns = 16;  ///< Of the accumulator, in one instruction.

gpu::Product chooseProduct(const ir::Function& fn, const ir::Op& dot, gpu::Team team, const Architecture& architecture);

}  // namespace tilework::amd
