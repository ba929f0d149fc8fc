// The two operations that work on blocks of registers instead of one vector at a time. Each shape of them is a function
// of its own, so that it has all registers to itself and is compiled once.
#pragma once

#include <optional>

#include "cpu/frame.h"

namespace tilework::cpu {

struct Dot {
  Buffer a;
  Buffer b;
  std::optional<Buffer> c;  ///< Nothing stands for zeros.
  Buffer into;              ///< May be `c`.
  bool multipliesPairs = false;
  ir::Value depth;  ///< An i64. From there on, both factors are zero.
};

void emitDot(Frame& frame, const Dot& dot);

/// For an order that changes the innermost axis between two whose extents are multiples of kTransposeGroup.
void emitTranspose(Frame& frame, const Buffer& from, const ir::Attributes& order, const Buffer& into);

}  // namespace tilework::cpu
