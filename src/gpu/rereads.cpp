// A kernel that walks a row twice wants it to stay in the L2 cache in between. What crowds it out is data that no one
// will read again: the rows that other programs have finished with, and the output. Those are marked to leave first.
#include <algorithm>

#include "analysis/nesting.h"
#include "analysis/views.h"
#include "gpu/passes.h"

namespace tilework::gpu {

using namespace ir;

void keepRereadRows(Schedule& schedule) {
  if (schedule.consumerRegisters > 0 || !schedule.options.allows("rereads")) return;
  Function& fn = schedule.fn;
  const analysis::Nesting nesting(fn);
  analysis::Views views(fn);
  const auto loopOf = [&](OpId id) {
    const OpId parent = nesting.parentOf(id);
    return parent && fn[parent].code == Opcode::For ? parent : OpId{};
  };
  // The view without the part that the loop's index contributes.
  const auto rowOf = [&](OpId load) {
    std::optional<analysis::View> view = views.viewOf(fn[load].operands[0]);
    if (!view) return view;
    const Value index = fn[fn[loopOf(load)].regions[0]].args[0];
    const auto term = view->offset.origin.terms().find({index});
    if (term == view->offset.origin.terms().end()) return std::optional<analysis::View>();
    view->offset.origin = view->offset.origin - analysis::Polynomial::variable(index) * term->second;
    return view;
  };
  const auto isProgramId = [&](OpId id) { return fn[id].code == Opcode::ProgramId; };

  std::vector<OpId> loads = nesting.ops();
  std::erase_if(loads, [&](OpId id) {
    return fn[id].code != Opcode::Load || !loopOf(id) || !rowOf(id) ||
           !nesting.dependsOn({fn[id].operands[0]}, isProgramId);
  });
  for (auto load = loads.begin(); load != loads.end(); ++load) {
    const auto readsSameRow = [&](OpId other) {
      const auto mine = rowOf(*load);
      const auto theirs = rowOf(other);
      return loopOf(other) != loopOf(*load) && mine && theirs && mine->base == theirs->base &&
             mine->offset.origin == theirs->offset.origin;
    };
    if (std::none_of(loads.begin(), load, readsSameRow) || std::any_of(load, loads.end(), readsSameRow)) continue;
    for (const OpId id : fn[nesting.regionOf(*load)].ops) {
      if (id != *load && fn[id].code != Opcode::Store) continue;
      int64_t& eviction = fn[id].attrs.back();
      if (eviction == static_cast<int64_t>(Eviction::Normal)) eviction = static_cast<int64_t>(Eviction::First);
    }
    schedule.remark(fn[*load].location, "the row's last read, and the output, leave the cache first");
  }
}

}  // namespace tilework::gpu
