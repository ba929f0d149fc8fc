#include "gpu/schedule.h"

#include <algorithm>

#include "support/format.h"

namespace tilework::gpu {

int Buffer::slotBytes() const {
  // The copy engine writes at multiples of 128 bytes, and a swizzle repeats after eight rows.
  return std::max(panels.bytes(), 128);
}

int Schedule::threads() const {
  int warps = 0;
  for (const Role& role : roles) warps = std::max(warps, role.firstWarp + role.team.warps);
  // Only whole groups can trade registers.
  const int unit = forks.ownRegisters.empty() ? 1 : chip.warpsPerGroup;
  return (warps + unit - 1) / unit * unit * chip.lanes;
}

bool Schedule::isPaired() const { return std::ranges::any_of(rings, &Ring::isPaired); }

bool Schedule::isReadInFlight(int buffer) const {
  return std::ranges::any_of(products, [&](const Product& product) {
    return product.unit == Product::WarpGroup && (product.a.buffer == buffer || product.b.buffer == buffer);
  });
}

ir::RegionId Schedule::regionOf(size_t role) const {
  return roles.size() == 1 ? ir::Function::bodyId() : fn[fn.body().ops.back()].regions[role];
}

bool Schedule::chooses(Transformation transformation, bool isExpectedToPay) {
  if (!options.allows(transformation)) return false;
  if (options.overrides.forces(transformation)) return true;
  (isExpectedToPay ? alternatives.disabled : alternatives.forced) |= Overrides::bitOf(transformation);
  if (!isExpectedToPay) remark({}, strf("left out, as not expected to pay: {}", nameOf(transformation)));
  return isExpectedToPay;
}

void Schedule::remark(ir::Location location, const std::string& text) {
  const SourceSpan& span = fn[location];
  std::string line = span ? strf("{}:{}: {}", span.source->path, span.line, text) : text;
  if (std::find(remarks.begin(), remarks.end(), line) == remarks.end()) remarks.push_back(std::move(line));
}

}  // namespace tilework::gpu
