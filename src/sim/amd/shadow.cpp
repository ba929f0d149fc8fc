#include "sim/amd/shadow.h"

#include <bit>

namespace tilework::sim::amd {
namespace {

bool follows(const Access& access, const Access& earlier, Horizon horizon) {
  if (earlier.time <= horizon.block) return true;
  return earlier.wave == access.wave && (earlier.lane == access.lane || earlier.time <= horizon.wave);
}

}  // namespace

Shadow::Cell& Shadow::cellAt(uint64_t address) {
  const uint64_t cell = address >> std::countr_zero(static_cast<unsigned>(grain_));
  if (recent_ == nullptr || recentNumber_ != cell / kPageCells) {
    recentNumber_ = cell / kPageCells;
    recent_ = &pages_[recentNumber_];
  }
  return (*recent_)[cell % kPageCells];
}

const Access* Shadow::conflictIn(const Cell& cell, const Access& access, Horizon horizon, bool mayOverwrite) {
  for (const Access& earlier : cell) {
    const bool commutes = earlier.kind == access.kind && (access.kind != AccessKind::Write || mayOverwrite);
    if (!commutes && !follows(access, earlier, horizon)) return &earlier;
  }
  return nullptr;
}

void Shadow::record(Cell& cell, Access access, Horizon horizon) {
  Access& last = cell[static_cast<size_t>(access.kind)];
  if (access.kind != AccessKind::Write && !follows(access, last, horizon)) {
    if (last.wave != access.wave) access.wave = Access::kSeveral;
    access.lane = Access::kSeveral;
  }
  last = access;
}

}  // namespace tilework::sim::amd
