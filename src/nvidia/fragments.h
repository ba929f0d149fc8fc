// Which tensor-core instruction computes a product, and how its operands are spread over threads.
//
// All instructions agree on one picture, with the lanes in 8 groups of 4. In the accumulator a group holds a row, and
// each of its lanes two neighbours of every 8 columns. In an operand a group holds a row of a, or a column of b, and
// each of its lanes 4 bytes of every 16 along the depth, or one f64 of every four.
#pragma once

#include "gpu/fragments.h"
#include "nvidia/architectures.h"

namespace tilework::nvidia {

inline constexpr int kWarpColumns = 8;
inline constexpr int kGroupRows = 64;
inline constexpr int kMostGroupColumns = 256;
inline constexpr int kDepthBytes = 32;  ///< That one instruction consumes.

/// One instruction must fit the registers that a thread has at launch, whatever it trades them for.
void narrowInstructions(gpu::Schedule& schedule);

bool hasTensorCoresFor(const Architecture& architecture, ir::Scalar element);

gpu::Product chooseProduct(const ir::Function& fn, const ir::Op& dot, gpu::Team team, const gpu::Options& options,
                           const Architecture& architecture);

/// Gives a product on the tensor cores the layouts that follow from its accumulator's warps.
void layOutProduct(gpu::Product& product, const std::vector<gpu::Bits>& warps);

}  // namespace tilework::nvidia
