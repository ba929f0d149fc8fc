#include "amd/fragments.h"

#include <algorithm>
#include <utility>

#include "analysis/nesting.h"

namespace tilework::amd {

using namespace ir;
using namespace gpu;

namespace {

constexpr int kLongestSumRun = 8;  ///< Stored as 16-bit floats, it fills a vector.

/// `count` single bits from `first` up.
std::vector<Bits> bitsFrom(Bits first, int count) { return split(first * ((1U << count) - 1)); }

std::vector<Bits> joined(std::vector<Bits> low, const std::vector<Bits>& high, Team team) {
  low.insert(low.end(), high.begin(), high.end());
  low.resize(log2Of(team.lanes));
  return low;
}

bool followsProduct(const Function& fn, Value operand) {
  return analysis::Nesting(fn).dependsOn({operand}, [&](OpId id) { return fn[id].code == Opcode::Dot; });
}

}  // namespace

Product chooseProduct(const Function& fn, const Op& dot, Team team, const Architecture& architecture) {
  const Shape& shape = fn.shape(dot.result());
  Product product{Product::Scalar, shape[0], shape[1], fn.shape(dot.operands[0])[1]};
  product.a.element = product.b.element = fn.element(dot.operands[0]);
  const MatrixInstruction* instruction =
      architecture.instructionFor(product.a.element, dot.attr<DotPrecision>(0) == DotPrecision::Tf32);
  if (instruction == nullptr || product.m < kWarpRows || product.n < kWaveColumns || product.k < instruction->depth) {
    product.layout = blockedLayout(shape, 1, std::clamp(product.m * product.n / team.threads(), 1, 4), team);
    return product;
  }
  product.unit = Product::Warp;
  product.instruction = static_cast<int>(instruction - architecture.matrixInstructions.data());

  const bool hasSeveral = hasSeveralProducts(fn);
  const std::vector<Bits> warps = spreadWarps(product, team, hasSeveral, kWaveColumns);
  const int lanesInRow = team.lanes / kWarpRows;
  const int columnsInWave = 1 << std::countr_zero(unionOf(warps) | product.n);
  const int sumRun = std::min(columnsInWave / lanesInRow, kLongestSumRun);
  const std::vector<Bits> sumLanes = bitsFrom(sumRun, log2Of(lanesInRow));
  product.layout = completed(joined(bitsFrom(product.n, 4), sumLanes, team), warps, product.m * product.n);

  const int runs = instruction->depth / instruction->termsPerLane;
  const int wantedRun =
      hasSeveral && followsProduct(fn, dot.operands[0]) ? kLongestSumRun : kVectorBytes / bytesOf(product.a.element);
  const int termRun = std::clamp(wantedRun, instruction->termsPerLane, product.k / runs);
  // The instruction's rows are our columns.
  std::vector<Bits> columns;
  auto nextLane = sumLanes.begin();
  Bits nextRegister = 1;
  for (const Bits row : bitsFrom(1, 4))
    columns.push_back((row & instruction->rowsInLanes) != 0 ? *nextLane++
                                                            : std::exchange(nextRegister, 2 * nextRegister));
  layOutOperands(product, joined(bitsFrom(product.k, 4), bitsFrom(termRun, log2Of(runs)), team),
                 joined(columns, bitsFrom(termRun * product.n, log2Of(runs)), team));
  return product;
}

}  // namespace tilework::amd
