// What is left of a kernel when only its control flow, or also its addresses, are wanted. It writes nothing.
#pragma once

#include <cstdint>

#include "ir/function.h"

namespace tilework::measure {

/// Stands for what is to be counted. Its one attribute is the index of a region or of an op in the whole function.
inline constexpr ir::Opcode kMarker = ir::Opcode::Print;

/// A marker starts the body and each region of a loop or a branch.
ir::Function controlOf(ir::Function fn);

/// A marker, whose operands are the pointer and the mask, precedes each access to memory.
ir::Function addressesOf(ir::Function fn);

bool readsMemory(const ir::Function& slice);

}  // namespace tilework::measure
