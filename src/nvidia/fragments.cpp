#include "nvidia/fragments.h"

#include <algorithm>

#include "support/error.h"

namespace tilework::nvidia {

using namespace ir;
using namespace gpu;

namespace {

constexpr int kWarpsPerGroup = 4;
constexpr int kFewestGroupColumns = 16;
constexpr int kNarrowestPart = 64;  ///< In columns, so that no instruction starts inside a swizzle.

constexpr int registersFor(int columns) { return columns / 2 + 32; }

void setInstructionColumns(Product& product, int columns) {
  product.instructionColumns = columns;
  product.instructionRegisters = registersFor(columns);
}

Product::Unit unitFor(const Product& product, DotPrecision precision, Team team, const Options& options,
                      const Architecture& architecture) {
  const Scalar element = product.a.element;
  const bool isSupported = element != Scalar::F32 || precision == DotPrecision::Tf32;
  if (!isSupported || !hasTensorCoresFor(architecture, element) || product.m < kWarpRows || product.n < kWarpColumns ||
      product.k * bytesOf(element) < kDepthBytes)
    return Product::Scalar;
  if (element == Scalar::F64) return Product::Warp;
  const bool fillsGroup = team.warps >= kWarpsPerGroup && product.m >= kGroupRows && product.n >= kFewestGroupColumns;
  const bool hasRegisters =
      options.maxRegisters == 0 || options.maxRegisters >= registersFor(std::min(product.n, kNarrowestPart));
  return fillsGroup && hasRegisters && architecture.hasWarpGroups() && options.allows(Transformation::Wgmma)
             ? Product::WarpGroup
             : Product::Warp;
}

}  // namespace

void narrowInstructions(Schedule& schedule) {
  int registers = schedule.chip.registersPerMultiprocessor / schedule.threads();
  for (const int limit : {schedule.registersAtLaunch, schedule.options.maxRegisters})
    registers = limit > 0 ? std::min(registers, limit) : registers;
  // Among sums that spill, the assembler may find no room for a wide instruction's.
  const bool spills = schedule.consumerRegisters > schedule.chip.registersPerThread;
  for (Product& product : schedule.products) {
    while ((spills || product.instructionRegisters > registers) && product.instructionColumns > kNarrowestPart)
      setInstructionColumns(product, product.instructionColumns / 2);
    // In other kernels only a pin leads here, which has an error of its own.
    if (product.instructionRegisters <= registers || !schedule.options.isExplicit) continue;
    fail(ErrorKind::Limit, "out-of-registers", "a thread of {} starts with {} registers, and a product needs {}",
         schedule.fn.name, registers, product.instructionRegisters);
  }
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
  const bool isGroup = product.unit == Product::WarpGroup;
  layOutProduct(product, spreadWarps(product, team, isGroup || hasSeveralProducts(fn),
                                     isGroup ? kFewestGroupColumns : kWarpColumns));
  return product;
}

void layOutProduct(Product& product, const std::vector<Bits>& warps) {
  const auto n = static_cast<Bits>(product.n);
  const auto k = static_cast<Bits>(product.k);
  const Bits perWord = std::max(4 / bytesOf(product.a.element), 1);
  product.layout = completed({2, 4, n, 2 * n, 4 * n}, warps, product.m * product.n);
  if (product.unit == Product::WarpGroup)
    setInstructionColumns(product, std::min(1 << std::countr_zero(unionOf(warps) | n), kMostGroupColumns));
  layOutOperands(product, {perWord, 2 * perWord, k, 2 * k, 4 * k}, {perWord * n, 2 * perWord * n, 1, 2, 4});
}

}  // namespace tilework::nvidia
