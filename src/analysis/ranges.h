// The interval in which every element of an integer value lies.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/function.h"

namespace tilework::analysis {

/// Of the value read as signed, except that an i1 is 0 or 1.
struct Range {
  int64_t low = 0;
  int64_t high = 0;

  static Range full(ir::Scalar type);
  bool nonNegative() const { return low >= 0; }
};

/// The range of an op's integer result of type `type`, from those of its last two operands (or twice its only one).
/// Arithmetic that may wrap gives the full range.
Range rangeAfter(ir::Opcode code, ir::Scalar type, Range a, Range b);

/// The range of a loop's index.
Range rangeOfIndex(Range start, Range stop, Range step);

/// What holds for every launch. Works on demand, so it also serves a function that is being built.
class Ranges {
 public:
  explicit Ranges(const ir::Function& fn) : fn_(fn) {}

  Range operator[](ir::Value value);
  /// Records what is known of a region's argument or of an opaque op's result.
  void declare(ir::Value value, Range range) { known_[value] = range; }
  void declareIndex(ir::Value index, ir::Value start, ir::Value stop, ir::Value step);
  /// The result of comparing two integers, if their ranges settle it.
  std::optional<bool> decide(ir::Predicate predicate, ir::Value a, ir::Value b);

 private:
  Range derive(ir::Value value);

  const ir::Function& fn_;
  ir::Table<ir::Value, std::optional<Range>> known_;
};

}  // namespace tilework::analysis
