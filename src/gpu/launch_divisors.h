// A GPU has no integer divider. Where a divisor follows from the arguments alone, the launcher finds its reciprocal
// once and passes it in further parameters, and each thread only multiplies.
#pragma once

#include <map>
#include <optional>

#include "gpu/recipe.h"
#include "opt/simplifier.h"

namespace tilework::gpu {

class LaunchDivisors {
 public:
  /// The result of a division or remainder in thread IR, or none if the launcher cannot know the divisor.
  ir::Value divide(opt::Simplifier& builder, ir::Opcode code, const ir::Values& operands);

  std::vector<LaunchStep> steps;  ///< These two are for the LaunchRecipe.
  std::vector<int> divisors;

 private:
  std::optional<int> stepFor(const ir::Function& fn, ir::Value value, size_t depth);
  int add(const LaunchStep& step);

  std::map<ir::Value, std::optional<int>> known_;
  std::map<int, std::pair<ir::Value, ir::Value>> reciprocals_;  ///< By the step of the magnitude.
};

}  // namespace tilework::gpu
