#include "nvidia/fragments.h"

#include <algorithm>

namespace tilework::nvidia {

using namespace ir;
using namespace gpu;

namespace {

constexpr int kWarpsPerGroup = 4;
constexpr int kFewestGroupColumns = 16;

Product::Unit unitFor(const Product& product, DotPrecision precision, Team team, const Options& options,
                      const Architecture& architecture) {
  const Scalar element = product.a.element;
  const bool isSupported = element == Scalar::F32 ? precision == DotPrecision::Tf32 : element != Scalar::F64;
  if (!isSupported || !hasTensorCoresFor(architecture, element) || product.m < kWarpRows || product.n < kWarpColumns ||
      product.k * bytesOf(element) < kDepthBytes)
    return Product::Scalar;
  const bool fillsGroup = team.warps >= kWarpsPerGroup && product.m >= kGroupRows && product.n >= kFewestGroupColumns;
  return fillsGroup && architecture.hasWarpGroups() && options.allows(Transformation::Wgmma) ? Product::WarpGroup
                                                                                             : Product::Warp;
}

bool hasSeveralProducts(const Function& fn) {
  int count = 0;
  walk(fn, Function::bodyId(), [&](OpId id) { count += fn[id].code == Opcode::Dot ? 1 : 0; });
  return count > 1;
}

/// Warps take rows from the lowest up, and columns from the highest down. Whole rows in one warp let a result feed the
/// next product, or a reduction, without leaving its registers; otherwise square shares load the least.
std::vector<Bits> spreadWarps(const Product& product, Team team, bool prefersRows) {
  const int fewestColumns = product.unit == Product::WarpGroup ? kFewestGroupColumns : kWarpColumns;
  std::vector<Bits> warps;
  int rows = kWarpRows;
  int columns = product.n;
  while (std::ssize(warps) < log2Of(team.warps)) {
    const bool canSplitColumns = columns > fewestColumns;
    const bool isTaller = product.m / rows * kWarpRows >= columns;
    if (rows < product.m && (prefersRows || isTaller || !canSplitColumns)) {
      warps.push_back(rows * product.n);
      rows *= 2;
    } else {
      warps.push_back(canSplitColumns ? columns /= 2 : 0);
    }
  }
  return warps;
}

Layout completed(std::vector<Bits> lanes, std::vector<Bits> warps, int elements) {
  const Bits registers = static_cast<Bits>(elements - 1) & ~unionOf(lanes) & ~unionOf(warps);
  return {registers, std::move(lanes), std::move(warps)};
}

}  // namespace

int groupColumns(const Product& product) {
  return std::min(1 << std::countr_zero(unionOf(product.layout.warps) | product.n), kMostGroupColumns);
}

bool hasTensorCoresFor(const Architecture& architecture, Scalar element) {
  return architecture.isAmpereOrLater() || element == Scalar::F16 || element == Scalar::I8;
}

Product chooseProduct(const Function& fn, const Op& dot, Team team, const Options& options,
                      const Architecture& architecture) {
  const Shape& shape = fn.shape(dot.result());
  Product product{Product::Scalar, shape[0], shape[1], fn.shape(dot.operands[0])[1]};
  product.a.element = fn.element(dot.operands[0]);
  product.b.element = fn.element(dot.operands[1]);
  product.unit = unitFor(product, dot.attr<DotPrecision>(0), team, options, architecture);
  if (product.unit == Product::Scalar) {
    const int share = std::clamp(product.m * product.n / team.threads(), 1, 4);
    product.layout = blockedLayout(shape, 1, share, team);
    return product;
  }
  const auto n = static_cast<Bits>(product.n);
  const auto k = static_cast<Bits>(product.k);
  const Bits perWord = 4 / bytesOf(product.a.element);
  const std::vector<Bits> warps =
      spreadWarps(product, team, product.unit == Product::WarpGroup || hasSeveralProducts(fn));
  product.layout = completed({2, 4, n, 2 * n, 4 * n}, warps, product.m * product.n);
  if (product.unit == Product::WarpGroup) product.instructionRegisters = groupColumns(product) / 2 + 32;
  const auto warpsIn = [&](const std::function<Bits(Bits)>& rename) { return product.layout.renamed(rename).warps; };
  product.a.layout = completed({perWord, 2 * perWord, k, 2 * k, 4 * k}, warpsIn([&](Bits bit) { return bit / n * k; }),
                               product.m * product.k);
  product.b.layout = completed({perWord * n, 2 * perWord * n, 1, 2, 4}, warpsIn([&](Bits bit) { return bit % n; }),
                               product.k * product.n);
  return product;
}

}  // namespace tilework::nvidia
