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
  void nameRegion(ir::RegionId region, const ir::Values& yieldTargets);
  void findLastUses(ir::RegionId region, size_t overwritableArguments);
  void steerTowardYields(ir::RegionId region, const ir::Values& targets);
  /// Whether result `index` of the op gets the register of its tied operand, or for a loop of an accumulator in flight.
  bool takesOver(ir::RegionId region, ir::OpId id, size_t index) const;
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
  std::array<int, 4> counts_{};
};

}  // namespace tilework::nvidia
