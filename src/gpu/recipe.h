// What a launcher must do to start a compiled GPU kernel.
//
// The kernel's parameters are, in order: those of the IR function (an i1 takes a byte); if it is persistent, the
// three extents of the user's grid as 32-bit integers; the factor and the shift of an opt::Reciprocal for each of
// `divisors`, in the divisor's type; then one EncodedTensorMap for each of `tensorMaps`.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/op.h"
#include "ir/type.h"

namespace tilework::gpu {

/// A sum of products of integer arguments, which the launcher evaluates in wrapping 64-bit arithmetic.
struct LaunchFormula {
  struct Term {
    int64_t coefficient = 0;
    std::vector<int> parameters;  ///< Each is sign-extended.

    bool operator==(const Term&) const = default;
  };
  std::vector<Term> terms;

  bool operator==(const LaunchFormula&) const = default;
};

/// Gives a TensorMapFields.
struct TensorMapRecipe {
  struct Dimension {
    LaunchFormula extent;  ///< The launcher clamps it to [1, 2^31].
    LaunchFormula strideBytes;
    int box = 1;

    bool operator==(const Dimension&) const = default;
  };
  int pointer = 0;  ///< The parameter that holds the address.
  int elementBytes = 0;
  int swizzleBytes = 0;
  std::vector<Dimension> dimensions;  ///< Innermost first.

  bool operator==(const TensorMapRecipe&) const = default;
};

/// A scalar that the launcher computes: an elementwise op on earlier steps, a `const`, or `num_programs`. A `hint`
/// stands for the parameter whose number is its attribute.
struct LaunchStep {
  ir::Opcode code = ir::Opcode::Const;
  ir::Scalar type = ir::Scalar::I32;
  ir::Scalar operandType = ir::Scalar::I32;
  int64_t attribute = 0;
  std::array<int, 3> inputs{};

  bool operator==(const LaunchStep&) const = default;
};

inline constexpr size_t kMostLaunchSteps = 64;

struct LaunchRecipe {
  int threads = 0;
  int sharedBytes = 0;  ///< Dynamic shared memory.
  /// A persistent kernel loops over the user's programs. It is started on a one-dimensional grid of as many blocks as
  /// the device holds at once, or as there are programs if that is fewer, and needs under 2^31 programs.
  bool persistent = false;
  std::vector<TensorMapRecipe> tensorMaps;
  int clusterSize = 1;  ///< Of a persistent kernel, whose number of blocks must be a multiple of it.
  /// May read, and ignore, the rest of an aligned 16 bytes that hold a wanted element. That cannot fault.
  bool readsWholeVectors = false;
  /// Waits for the stream's previous kernel by itself, so the driver may start it before that has finished.
  bool awaitsEarlierLaunch = false;
  std::vector<LaunchStep> steps;
  std::vector<int> divisors;  ///< The steps whose magnitudes the kernel divides by.
};

}  // namespace tilework::gpu
