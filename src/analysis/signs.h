// Settles at each launch whether certain indices can be negative, from the actual grid and integer arguments.
//
// `(tile * BLOCK + arange) % N` has runs of consecutive values only if its left side is not negative, and when `tile`
// comes from dividing a program id, nothing known at compile time says so. The same holds for the `offset >= 0` in a
// descriptor's mask. Interval arithmetic on the launch's own numbers does, and its answers select the variant.
// It also finds the launches in which an index that a mask compares could pass 32 bits.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "analysis/ranges.h"

namespace tilework::analysis {

/// The ops in question, at most 32: signed divisions of tiles, and tests of tiles for being at least 0.
std::vector<ir::OpId> signQuestions(const ir::Function& fn);

class SignProver {
 public:
  explicit SignProver(const ir::Function& fn);

  struct Answers {
    uint32_t signs = 0;  ///< Bit i is set if no operand of question i is negative.
    bool masksMayOverflow = false;
  };
  /// `argument` gives a parameter's bits.
  Answers prove(const std::function<uint64_t(int)>& argument, const std::array<int64_t, 3>& grid) const;

  /// The signs for every launch in which the scalars that follow from program ids do not overflow.
  uint32_t proveForAnyGrid(const std::function<bool(int)>& isNonNegative) const;

 private:
  /// One range, from those of earlier steps. A `const` step has `range` itself, or that of a parameter.
  struct Step {
    ir::Opcode code = ir::Opcode::Const;
    ir::Scalar type = ir::Scalar::I32;
    std::array<int, 3> inputs{};
    Range range;
    int parameter = -1;
    bool isScalar = false;
    bool isForeseen = true;  ///< Follows from the launch's numbers alone.
  };
  class Compiler;

  uint32_t answersFrom(const Range* ranges) const;

  std::vector<Step> steps_;
  std::vector<std::array<int, 2>> questions_;
  std::vector<int> maskSteps_;  ///< Sums and products of i32.
};

}  // namespace tilework::analysis
