#include "gpu/shared_uses.h"

#include <algorithm>

namespace tilework::gpu {

using namespace ir;
using enum SharedUse::Trait;

bool overlap(const std::vector<SharedSpan>& first, const std::vector<SharedSpan>& second) {
  return std::ranges::any_of(first, [&](const SharedSpan& a) {
    return std::ranges::any_of(second, [&](const SharedSpan& b) { return a.begin < b.end && b.begin < a.end; });
  });
}

bool SharedUse::needsBarrierAfter(const SharedUse& earlier) const {
  if (!earlier.is(kPrecedes) || !is(kFollows) || (earlier.is(kIsElected) && is(kIsElected))) return false;
  return is(kSignals) || ((earlier.is(kChanges) || is(kChanges)) && overlap(earlier.spans, spans));
}

SharedUses::SharedUses(const Schedule& schedule, const analysis::Nesting& nesting)
    : schedule_(schedule), fn_(schedule.fn), allocations_(schedule, nesting), views_(fn_) {
  for (size_t role = 0; schedule.options.isExplicit && role < schedule.roles.size(); ++role) {
    // A wait ends the reads of whichever of the role's products or stores are in flight.
    std::map<Opcode, std::vector<SharedSpan>> read;
    walk(fn_, schedule.regionOf(role), [&](OpId id) {
      const SharedUse& use = uses_[id] = find(id);
      std::ranges::copy(use.spans, std::back_inserter(read[fn_[id].code]));
    });
    walk(fn_, schedule.regionOf(role), [&](OpId id) {
      if (fn_[id].code == Opcode::MmaWait) uses_[id] = {read[Opcode::Mma], kPrecedes};
      if (fn_[id].code == Opcode::AwaitStores) uses_[id] = {read[Opcode::BulkStore], kPrecedes | kIsElected};
    });
  }
}

std::vector<SharedSpan> SharedUses::spansOf(const Values& places) {
  std::vector<SharedSpan> spans;
  for (const Value value : places) {
    if (fn_.definer(value, Opcode::InShared) == nullptr) continue;
    const Place place = placeOf(fn_, value);
    const analysis::Polynomial address = views_.affineOf(place.address).value().origin;
    const analysis::Polynomial base =
        address.termsWith([&](Value term) { return fn_.definer(term, Opcode::Allocate) != nullptr; });
    const std::optional<int64_t> distance = (address - base).constant();
    for (const int number : allocations_.behind(value)) {
      const Allocation& allocation = schedule_.allocations.at(number);
      const int begin = allocation.offset + static_cast<int>(distance.value_or(0));
      spans.push_back({begin, begin + (distance ? place.bytes() : allocation.bytes)});
    }
  }
  return spans;
}

SharedUse SharedUses::find(OpId id) {
  const Op& op = fn_[id];
  if (const auto found = schedule_.scratches.find(id); found != schedule_.scratches.end()) {
    const Scratch& scratch = found->second;
    if (scratch.exchange.withinWarps) return {};
    return {{{scratch.offset, scratch.offset + scratch.bytes()}}, kChanges | kFollows | kPrecedes | kLeavesFence};
  }
  const auto use = [&](int traits) { return SharedUse{spansOf(op.operands), traits}; };
  switch (op.code) {
    case Opcode::ReadShared: return use(kFollows | kPrecedes | kLeavesFence);
    case Opcode::WriteShared: return use(kChanges | kFollows | kPrecedes | kLeavesFence);
    case Opcode::CopyAsync: return use(kChanges | kFollows);
    case Opcode::Mma: return use(kFollows);
    case Opcode::BulkLoad: return use(kChanges | kFollows | kIsElected);
    case Opcode::BulkStore: return use(kFollows | kPrecedes | kIsElected);
    case Opcode::Mbarrier:
      switch (op.attr<MbarrierStep>(0)) {
        case MbarrierStep::Init:
        case MbarrierStep::Invalidate: return use(kChanges | kFollows | kPrecedes | kIsElected);
        case MbarrierStep::Expect:
        case MbarrierStep::Arrive: return use(kSignals | kFollows | kIsElected);
        default: return use(kFollows | kPrecedes);
      }
    default: return {};
  }
}

}  // namespace tilework::gpu
