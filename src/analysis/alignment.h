// Runs of consecutive and of equal elements in integer, pointer and mask tiles, and what divides them.
//
// A run of length n starts at an index that is a multiple of n. Along the tile [12, 13, 14, 15, 28, 29, 30, 31],
// `contiguous` is 4, `constant` is 1 and `divisor`, which speaks of the first element of each contiguous run, is 4.
// Extents must be powers of two for runs longer than 1 to be found.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.h"

namespace tilework::analysis {

struct Alignment {
  struct Axis {
    int64_t contiguous = 1;
    int64_t constant = 1;
    int64_t divisor = 1;

    bool operator==(const Axis&) const = default;
  };
  int64_t divisor = 1;  ///< Of every element.
  int64_t step = 1;     ///< Between neighbours in a contiguous run: 1 for integers, a size in bytes for pointers.
  std::vector<Axis> axes;

  /// What divides the elements whose index along `axis` is a multiple of `spacing`.
  int64_t divisorAt(int axis, int64_t spacing) const;
  bool operator==(const Alignment&) const = default;
};

class Alignments {
 public:
  explicit Alignments(const ir::Function& fn);

  /// Of a value that the function had when it was analysed.
  const Alignment& operator[](ir::Value value) const { return known_[value.index]; }

  /// How many neighbours along `axis` lie side by side in memory, whatever their alignment.
  int contiguousElements(ir::Value pointer, int axis, int elementBytes) const;
  /// How many of them, in at most 16 bytes, one aligned access can move; under one bit of `mask`, if given.
  int vectorWidth(ir::Value pointer, ir::Value mask, int axis, int elementBytes) const;

 private:
  void visit(ir::RegionId region);
  void visitLoop(const ir::Op& op);
  Alignment ofElementwise(const ir::Op& op) const;
  Alignment ofReshaped(const ir::Op& op) const;
  Alignment unknown(ir::Value value) const;

  const ir::Function& fn_;
  std::vector<Alignment> known_;
};

}  // namespace tilework::analysis
