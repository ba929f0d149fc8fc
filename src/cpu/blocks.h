// The two operations that work on blocks of registers instead of one vector at a time. Each shape of them is a function
// of its own, so that it has all registers to itself and is compiled once.
#pragma once

#include <optional>

#include "cpu/frame.h"

namespace tilework::cpu {

/// into = a @ b + c, where `c` may be `into`, and nothing stands for zeros.
void emitDot(Frame& frame, const Buffer& a, const Buffer& b, const std::optional<Buffer>& c, const Buffer& into);

/// For an order that changes the innermost axis between two whose extents are multiples of kTransposeGroup.
void emitTranspose(Frame& frame, const Buffer& from, const ir::Attributes& order, const Buffer& into);

}  // namespace tilework::cpu
