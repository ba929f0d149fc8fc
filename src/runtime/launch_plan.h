// Follows a GPU kernel's launch recipe, for the driver and the simulator alike.
#pragma once

#include <array>
#include <vector>

#include "gpu/recipe.h"
#include "ir/function.h"
#include "opt/division.h"
#include "runtime/launch.h"
#include "support/tensor_map.h"

namespace tilework::runtime {

/// The blocks and parameters to start a kernel with. It points into the Launch, and into itself.
struct BlockLaunch {
  BlockLaunch() {}
  BlockLaunch(const BlockLaunch&) = delete;
  BlockLaunch& operator=(const BlockLaunch&) = delete;

  std::array<uint32_t, 3> blocks{};
  InlineVector<void*, kUsualArguments> parameters;
  InlineVector<opt::Reciprocal, 8> reciprocals;
  InlineVector<EncodedTensorMap, 8> tensorMaps;
};

class LaunchPlan {
 public:
  /// Returns false if the tensor cannot be described.
  using Encoder = bool (*)(const TensorMapFields&, EncodedTensorMap&);

  LaunchPlan(gpu::LaunchRecipe recipe, std::vector<ir::Scalar> parameterTypes)
      : recipe_(std::move(recipe)), types_(std::move(parameterTypes)) {}

  /// False if a tensor map could not be encoded. `residentBlocks` is how many the whole device holds at once.
  bool fill(BlockLaunch& result, const Launch& launch, int residentBlocks, Encoder encode) const;

 private:
  int64_t evaluate(const gpu::LaunchFormula& formula, const Launch& launch) const;
  void addReciprocals(BlockLaunch& result) const;
  TensorMapFields fieldsOf(const gpu::TensorMapRecipe& map, const Launch& launch) const;

  gpu::LaunchRecipe recipe_;
  std::vector<ir::Scalar> types_;
};

std::vector<ir::Scalar> parameterTypes(const ir::Function& fn);

}  // namespace tilework::runtime
