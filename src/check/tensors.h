// What a pointer that comes from an argument may reach.
#pragma once

#include <string>
#include <vector>

#include "check/checker.h"

namespace tilework::check {

class Tensor {
 public:
  Tensor(std::string parameter, const Argument& given);

  /// Whether those bytes of the storage belong to the tensor, and not to the rest of what it is a view of.
  bool has(uint64_t address, uint64_t bytes) const {
    return span_.holds(address, bytes) && (axes_.empty() || (hasByte(address) && hasByte(address + bytes - 1)));
  }
  int64_t offsetOf(uint64_t address) const;
  /// Such as "'x' of shape (4, 5)".
  std::string title() const;

  std::string name;
  const Argument& argument;
  bool mayBeWritten = false;  ///< In this launch, through any pointer.

 private:
  struct Axis {
    uint64_t stride;
    uint64_t extent;
  };

  bool hasByte(uint64_t address) const;

  Range span_;
  std::vector<Axis> axes_;  ///< By falling stride, and ending with an element's bytes. Empty if there are no gaps.
};

/// One for each parameter.
std::vector<Tensor> tensorsOf(const ir::Function& fn, const std::vector<Argument>& arguments);

}  // namespace tilework::check
