#include "cpu/extents.h"

#include <algorithm>

#include "analysis/discards.h"

namespace tilework::cpu {

using namespace ir;
using analysis::Polynomial;

Extents::Extents(const Function& fn, analysis::Views& views) : fn_(fn), views_(views), nesting_(fn) {
  for (const OpId id : nesting_.ops()) {
    if (fn[id].code != Opcode::Store) continue;
    const analysis::Box box = views.boxOf(fn[id].operands[1]).value_or(analysis::Box{});
    for (const analysis::Bound& bound : box.bounds) {
      if (bound.isUpper && std::ranges::count(candidates_, bound.limit) == 0) candidates_.push_back(bound.limit);
    }
  }
}

std::vector<Polynomial> Extents::limitsOf(Value tile, int axis) {
  std::vector<Polynomial> limits;
  if (fn_.shape(tile)[axis] == 1 || nesting_.usersOf(tile).empty()) return limits;
  for (const Polynomial& limit : candidates_) {
    if (analysis::isDiscardedOutside(fn_, nesting_, views_, tile, {axis, true, limit})) limits.push_back(limit);
  }
  return limits;
}

}  // namespace tilework::cpu
