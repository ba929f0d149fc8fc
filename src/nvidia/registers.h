// Names a virtual register for each value. The assembler allocates the real ones, and removes most copies; but an
// accumulator must not be copied while a product is in flight, so tied and loop-carried values share names where they
// can.
#pragma once

#include <array>
#include <string>

#include "ir/function.h"

namespace tilework::nvidia {

class Registers {
 public:
  explicit Registers(const ir::Function& fn);

  const std::string& operator[](ir::Value value) const { return names_[value.index]; }
  std::string temporary(ir::Scalar type);
  /// The .reg lines for all names given out so far.
  std::string declarations() const;

 private:
  /// Marks the accumulators that a product may still be writing. Gives whether it found a further one.
  bool markInFlight();
  /// `overwritable` are the values from outside whose registers the region may reuse. Both lists may have gaps.
  void nameRegion(ir::RegionId region, const ir::Values& yieldTargets, const ir::Values& overwritable);
  void nameLoop(const ir::Op& loop);
  void nameBranches(const ir::Op& op);
  void findLastUses(ir::RegionId region, const ir::Values& overwritable);
  ir::Values yieldsInFlight(const ir::Op& branch, size_t index) const;
  /// The value of `outer`, if any, that an accumulator within one of its ops continues.
  ir::Value originOf(ir::Value value, ir::RegionId outer) const;
  /// Finds the accumulators that a branch continues and leaves in flight.
  void findHandOvers(ir::RegionId region, ir::OpId id);
  void steerTowardYields(ir::RegionId region, const ir::Values& targets);
  /// The value, if any, whose register result `index` of the op gets: a tied operand, or an accumulator in flight.
  ir::Value takenOverBy(ir::RegionId region, ir::OpId id, size_t index) const;
  /// The last use of the value, or of the tied results that take over its register.
  int lastUseOfRegister(ir::RegionId region, ir::Value value) const;
  void name(ir::Value value);

  struct Life {
    ir::RegionId region;
    int definition = -1;  ///< Positions among the region's ops.
    int lastUse = -1;
    int usesThere = 0;  ///< By the op at `lastUse`.
  };

  const ir::Function& fn_;
  std::vector<std::string> names_;
  std::vector<Life> lives_;
  ir::Table<ir::OpId, int> positions_;
  ir::Table<ir::Value, bool> isInFlight_;
  ir::Table<ir::Value, ir::Value> handedIn_;  ///< For results of branches.
  std::array<int, 4> counts_{};
};

}  // namespace tilework::nvidia
