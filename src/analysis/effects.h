// What ops do to memory, and which pointers may reach the same bytes.
#pragma once

#include <vector>

#include "ir/function.h"

namespace tilework::analysis {

/// Whether the op, or one in its regions, must run even if its results are unused.
bool hasEffects(const ir::Function& fn, ir::OpId id);

/// Whether other programs can observe or steer this one through the op, so that no access may move across it.
bool synchronises(const ir::Op& op);

/// The pointer operand of a load, store or atomic; none for other ops.
ir::Value accessedPointer(const ir::Op& op);

/// Traces every pointer back to the parameters that it may come from.
class Aliases {
 public:
  explicit Aliases(const ir::Function& fn);

  bool mayOverlap(ir::Value a, ir::Value b) const;
  /// Whether some op of the function may write what `pointer` reaches.
  bool mayBeWritten(ir::Value pointer) const;

 private:
  /// Bit i stands for the i-th alias class; a pointer of unknown origin has all bits.
  using Classes = uint64_t;

  bool propagate(ir::RegionId region);
  bool merge(ir::Value into, Classes classes);
  bool merge(const ir::Values& into, size_t intoFirst, const ir::Values& from, size_t fromFirst);

  const ir::Function& fn_;
  ir::Table<ir::Value, Classes> classes_;
  Classes written_ = 0;
};

}  // namespace tilework::analysis
