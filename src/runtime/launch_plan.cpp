#include "runtime/launch_plan.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>

#include "ir/scalar.h"
#include "support/error.h"

namespace tilework::runtime {
namespace {

static_assert(std::endian::native == std::endian::little, "narrow parameters are read from the start of their bits");

std::array<uint32_t, 3> persistentBlocks(const Grid& grid, int residentBlocks) {
  const int64_t plane = int64_t{grid[0]} * grid[1];
  if (plane > INT_MAX || plane * grid[2] > INT_MAX) {
    fail(ErrorKind::Limit, "grid-too-large", "this kernel takes under 2^31 programs, not a grid of ({})",
         join(grid, ", "));
  }
  return {static_cast<uint32_t>(std::min<int64_t>(plane * grid[2], residentBlocks)), 1, 1};
}

std::array<uint32_t, 3> oneBlockEach(const Grid& grid) {
  constexpr int kMaxOuterExtent = 65535;
  if (grid[1] > kMaxOuterExtent || grid[2] > kMaxOuterExtent) {
    fail(ErrorKind::Limit, "grid-too-large", "on a GPU a grid's second and third extents are at most {}, not ({})",
         kMaxOuterExtent, join(grid, ", "));
  }
  return {static_cast<uint32_t>(grid[0]), static_cast<uint32_t>(grid[1]), static_cast<uint32_t>(grid[2])};
}

}  // namespace

int64_t LaunchPlan::evaluate(const gpu::LaunchFormula& formula, const Launch& launch) const {
  uint64_t sum = 0;
  for (const gpu::LaunchFormula::Term& term : formula.terms) {
    uint64_t product = term.coefficient;
    for (const int index : term.parameters) product *= ir::signExtend(types_[index], launch.arguments[index].bits);
    sum += product;
  }
  return static_cast<int64_t>(sum);
}

TensorMapFields LaunchPlan::fieldsOf(const gpu::TensorMapRecipe& map, const Launch& launch) const {
  TensorMapFields fields{.address = launch.arguments[map.pointer].bits,
                         .elementBytes = map.elementBytes,
                         .rank = static_cast<int>(map.dimensions.size()),
                         .swizzleBytes = map.swizzleBytes};
  TW_CHECK(fields.rank <= kMaxTensorMapRank);
  for (int axis = 0; axis < fields.rank; ++axis) {
    const gpu::TensorMapRecipe::Dimension& dimension = map.dimensions[axis];
    fields.extents[axis] = std::clamp<int64_t>(evaluate(dimension.extent, launch), 1, int64_t{1} << 31);
    fields.strides[axis] = evaluate(dimension.strideBytes, launch);
    fields.box[axis] = dimension.box;
  }
  return fields;
}

void LaunchPlan::addReciprocals(BlockLaunch& result) const {
  std::array<uint64_t, gpu::kMostLaunchSteps> values{};
  for (size_t i = 0; i < recipe_.steps.size(); ++i) {
    const auto& [code, type, operandType, attribute, inputs] = recipe_.steps[i];
    switch (code) {
      case ir::Opcode::Const: values[i] = attribute; break;
      case ir::Opcode::NumPrograms: values[i] = result.blocks[attribute]; break;
      case ir::Opcode::Hint: std::memcpy(&values[i], result.parameters[attribute], ir::bytesOf(type)); break;
      default:
        values[i] =
            ir::ScalarOp{code, type, operandType, attribute}(values[inputs[0]], values[inputs[1]], values[inputs[2]]);
    }
  }
  for (const int step : recipe_.divisors)
    result.reciprocals.push_back(opt::reciprocalOf(values[step], ir::bitsOf(recipe_.steps[step].type)));
  for (opt::Reciprocal& reciprocal : result.reciprocals) {
    result.parameters.push_back(&reciprocal.factor);
    result.parameters.push_back(&reciprocal.shift);
  }
}

bool LaunchPlan::fill(BlockLaunch& result, const Launch& launch, int residentBlocks, Encoder encode) const {
  const auto pass = [&](const void* value) { result.parameters.push_back(const_cast<void*>(value)); };
  const int cluster = recipe_.clusterSize;
  result.blocks = recipe_.persistent ? persistentBlocks(launch.grid, residentBlocks / cluster * cluster)
                                     : oneBlockEach(launch.grid);
  result.blocks[0] += result.blocks[0] % cluster;
  for (const Argument& argument : launch.arguments) pass(&argument.bits);
  if (recipe_.persistent) {
    for (const int& extent : launch.grid) pass(&extent);
  }
  if (!recipe_.divisors.empty()) addReciprocals(result);
  result.tensorMaps.reserve(recipe_.tensorMaps.size());
  for (const gpu::TensorMapRecipe& map : recipe_.tensorMaps) {
    result.tensorMaps.push_back({});
    if (!encode(fieldsOf(map, launch), result.tensorMaps.back())) return false;
    pass(&result.tensorMaps.back());
  }
  return true;
}

std::vector<ir::Scalar> parameterTypes(const ir::Function& fn) {
  std::vector<ir::Scalar> types;
  for (const ir::Value parameter : fn.body().args) types.push_back(fn.element(parameter));
  return types;
}

}  // namespace tilework::runtime
