// Decides which loops there are, and which tiles exist in memory between them.
//
// Most tiles never exist: an op that needs their elements computes them on the spot, back to the loads. Only a *task*
// runs by itself. Tasks are the ops with effects, those that combine elements, and those whose result would otherwise
// be computed twice, or loaded after memory has changed. Neighbouring tasks of one shape share a loop nest, and a
// result goes to scratch memory only if a later step reads it. In
//
//   w = exp(x - peak);  store(p, w / sum(w))
//
// `exp` is a task for its two users. It shares a nest with `sum`, the store is a second nest, and `w` is the only tile
// in scratch.
#pragma once

#include <vector>

#include "ir/function.h"

namespace tilework::cpu {

/// What a maths function counts for, in additions.
inline constexpr int kArithmeticOfMaths = 16;

struct Step {
  enum class Kind : uint8_t {
    Nest,       ///< Tasks that run together, a vector at a time.
    Scalar,     ///< An op that neither gives nor affects a tile.
    Transpose,  ///< One that changes the innermost axis, from scratch to scratch.
    Borrow,     ///< A load that is only a left factor, and need not be copied if it is whole; see borrow.h.
    Dot,
    Control,
    Yield,  ///< Ends every region, and has no op.
  };
  Kind kind = Kind::Yield;
  std::vector<ir::OpId> ops;
  /// The loads, stores and atomics that it runs, and how much arithmetic it does for each element.
  std::vector<const ir::Op*> accesses;
  int arithmetic = 0;
  /// The region's tiles that no later step reads.
  ir::Values dying;
};

struct Schedule {
  ir::Table<ir::RegionId, std::vector<Step>> steps;
  /// Whether a step other than its own reads the value.
  ir::Table<ir::Value, bool> outlivesStep;
  /// For a result, a tile that dies in its step and that it may overwrite. This keeps accumulators in place.
  ir::Table<ir::Value, ir::Value> replaces;
};

/// For the result of `prepare`.
Schedule scheduleOf(const ir::Function& fn);

}  // namespace tilework::cpu
