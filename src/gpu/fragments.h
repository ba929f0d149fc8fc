// What the matrix instructions of all vendors have in common.
#pragma once

#include "gpu/schedule.h"

namespace tilework::gpu {

inline constexpr int kWarpRows = 16;  ///< Of the accumulator, in one instruction.

bool hasSeveralProducts(const ir::Function& fn);

/// Warps take rows from the lowest up, and columns from the highest down. Whole rows in one warp let a result feed the
/// next product, or a reduction, without leaving its registers; otherwise square shares load the least.
std::vector<Bits> spreadWarps(const Product& product, Team team, bool prefersRows, int fewestColumns);

/// The layout whose registers take the bits that remain.
Layout completed(std::vector<Bits> lanes, std::vector<Bits> warps, int elements);

/// Gives the operands these lanes, and the warps that the accumulator's layout implies.
void layOutOperands(Product& product, std::vector<Bits> leftLanes, std::vector<Bits> rightLanes);

/// The registers of a tile at `first`, varied in `bits` with the first bit fastest; and the way to replace them.
ir::Values fragment(const ir::Values& registers, const Layout& layout, Bits first, const std::vector<Bits>& bits);
void assign(ir::Values& registers, const Layout& layout, Bits first, const std::vector<Bits>& bits,
            const ir::Values& values);

}  // namespace tilework::gpu
