// Small questions about tiles that the CPU passes share.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace tilework::cpu {

/// Transpositions in registers work on groups of this many elements.
inline constexpr int kTransposeGroup = 4;

/// The last axis with more than one element, or else the last. Vectors lie along it.
int innermostAxis(const ir::Shape& shape);

/// Of a load or store.
int rowBytesOf(const ir::Function& fn, const ir::Op& access);
int rowCountOf(const ir::Function& fn, const ir::Op& access);

/// Whether the two differ only in axes of extent 1.
bool sameButForUnitAxes(ir::Shape a, ir::Shape b);

/// The op of a `reduce` or `scan` whose region is just that op on its two arguments; otherwise null.
const ir::Op* soleCombiner(const ir::Function& fn, const ir::Op& op);

ir::Value transposed(ir::Builder& b, ir::Value tile, const ir::Attributes& order);

}  // namespace tilework::cpu
