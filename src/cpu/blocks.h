// The two operations that work on blocks of registers instead of one vector at a time. Each shape of them is a function
// of its own, so that it has all registers to itself and is compiled once.
#pragma once

#include <optional>

#include "cpu/frame.h"
#include "cpu/packing.h"

namespace tilework::cpu {

inline constexpr int kLargestPieceBytes = 256;

/// Memory for a `dot` to fetch while it computes: a count, and that many addresses of pieces.
struct FetchList {
  Buffer buffer;
  int pieceBytes = 0;
};

struct Dot {
  Located a;
  bool isTransposed = false;  ///< Of `a`.
  Buffer b;
  std::optional<Buffer> c;  ///< Nothing stands for zeros.
  Buffer into;              ///< May be `c`.
  Packing packing = Packing::None;
  ir::Value depth;  ///< An i64. From there on, both factors are zero.
  ir::Value rows;   ///< These two i64 say how much of the result is needed.
  ir::Value columns;
  std::optional<FetchList> list;
};

void emitDot(Frame& frame, const Dot& dot);

/// For an order that changes the innermost axis between two whose extents are multiples of kTransposeGroup. `used`
/// holds an i64 for each axis of `from`, beyond which nothing is needed.
void emitTranspose(Frame& frame, const Buffer& from, const ir::Values& used, const ir::Attributes& order,
                   const Buffer& into);

}  // namespace tilework::cpu
