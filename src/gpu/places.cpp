#include "gpu/places.h"

#include <algorithm>

namespace tilework::gpu {

using namespace ir;

namespace {

/// The op that waits for groups of an asynchronous one.
std::optional<Opcode> waitFor(const Op& op) {
  switch (op.code) {
    case Opcode::Mma: return Opcode::MmaWait;
    case Opcode::CopyAsync: return Opcode::AwaitCopies;
    case Opcode::BulkStore: return Opcode::AwaitStores;
    default: return std::nullopt;
  }
}

bool closesGroup(const Function& fn, const Op& op, Opcode wait) {
  if (wait == Opcode::AwaitCopies) return op.code == Opcode::CommitCopies;
  if (waitFor(op) != wait) return false;
  return op.code == Opcode::Mma ? !fn.type(op.operands[1]).isTile() : fn.constantBits(op.operands[1]) == 1U;
}

bool isStep(const Op& op, MbarrierStep step) { return op.code == Opcode::Mbarrier && op.attr<MbarrierStep>(0) == step; }

}  // namespace

Place placeOf(const Function& fn, Value place) {
  const Op* op = fn.definer(place, Opcode::InShared);
  TW_CHECK(op != nullptr);
  const auto element = op->attr<Scalar>(0);
  const auto extents = op->attrs.begin() + 3;
  const auto offsets = extents + op->attr(2);
  return {
      op->operands[0], element, {extents, offsets}, {bytesOf(element), {offsets, op->attrs.end()}}, op->attr<Bits>(1)};
}

Allocations::Allocations(const Schedule& schedule, const analysis::Nesting& nesting)
    : schedule_(schedule), fn_(schedule.fn), nesting_(nesting) {
  for (bool hasChanged = schedule.options.isExplicit; hasChanged;) {
    hasChanged = false;
    for (const OpId id : nesting_.ops()) hasChanged |= propagate(fn_[id]);
  }
}

OpId Allocations::find(Opcode code, int fork) const {
  return *std::ranges::find_if(nesting_.ops(),
                               [&](OpId id) { return fn_[id].code == code && fn_[id].attr(0) == fork; });
}

bool Allocations::propagate(const Op& op) {
  bool hasChanged = false;
  const auto add = [&](Value value, const std::set<int>& numbers) {
    for (const int number : numbers) hasChanged |= behind_[value].insert(number).second;
  };
  if (op.code == Opcode::Allocate) add(op.result(), {op.attr(2)});
  if (op.code == Opcode::Receive) add(op.result(), behind(fn_[find(Opcode::Fork, op.attr(0))].operands[op.attr(1)]));
  if (op.code == Opcode::InShared || has(op.code, kElementwise)) {
    for (const Value operand : op.operands) add(op.result(), behind(operand));
  }
  for (size_t i = 0; has(op.code, kControl) && i < op.results.size(); ++i) {
    // The arguments of a loop, and its result, may have any value that it starts with or yields.
    const Values carried = analysis::carriedValues(fn_, op, i);
    for (const Value source : carried) add(op.results[i], behind(source));
    for (const Value value : carried) {
      const bool isArgument =
          !fn_.definerId(value) && nesting_.parentOf(nesting_.regionOf(value)) == fn_.definerId(op.results[i]);
      if (isArgument) add(value, behind(op.results[i]));
    }
  }
  return hasChanged;
}

Life Allocations::spanOf(OpId id) const {
  for (size_t role = 1; role < schedule_.roles.size(); ++role) {
    if (!nesting_.ancestorIn(schedule_.regionOf(role), id)) continue;
    const int fork = schedule_.roles[role].fork;
    return {nesting_.position(find(Opcode::Fork, fork)), nesting_.position(find(Opcode::Rejoin, fork))};
  }
  return {nesting_.position(id), nesting_.end(id)};
}

std::vector<OpId> Allocations::sureToFollow(OpId id) const {
  std::vector<OpId> later;
  for (; id; id = nesting_.parentOf(id)) {
    const std::vector<OpId>& ops = fn_[nesting_.regionOf(id)].ops;
    later.insert(later.end(), std::ranges::find(ops, id) + 1, ops.end());
  }
  return later;
}

int Allocations::endOfPhase(OpId id, Value mbarrier) const {
  for (const OpId later : sureToFollow(id)) {
    const Op& op = fn_[later];
    if (isStep(op, MbarrierStep::Wait) && fn_.constantBits(op.operands[1]) == 1U &&
        placeOf(fn_, op.operands[0]).address == placeOf(fn_, mbarrier).address)
      return spanOf(later).last;
  }
  // Otherwise any wait for one of its array may be the one.
  int last = -1;
  const std::set<int> arrays = behind(mbarrier);
  for (const OpId other : nesting_.ops()) {
    if (isStep(fn_[other], MbarrierStep::Wait) &&
        std::ranges::any_of(behind(fn_[other].operands[0]), [&](int number) { return arrays.contains(number); }))
      last = std::max(last, spanOf(other).last);
  }
  return last > spanOf(id).first ? last : static_cast<int>(nesting_.ops().size());
}

int Allocations::endOfGroup(OpId id, Opcode wait) const {
  int end = static_cast<int>(nesting_.ops().size());
  int closed = fn_[id].code == Opcode::CopyAsync ? 0 : 1;  // Its own group, and later ones.
  for (const OpId later : sureToFollow(id)) {
    const Op& op = fn_[later];
    if (op.code == wait && op.attr(0) < std::max(closed, 1)) return std::min(end, spanOf(later).last);
    closed += closesGroup(fn_, op, wait) ? 1 : 0;
    const bool tiesCopies = isStep(op, MbarrierStep::AddCopies) || isStep(op, MbarrierStep::ArriveAfterCopies);
    if (wait == Opcode::AwaitCopies && tiesCopies) end = std::min(end, endOfPhase(later, op.operands[0]));
  }
  return end;
}

Life Allocations::lifeOf(OpId id) const {
  const Op& op = fn_[id];
  // Invalidating an mbarrier is optional, and its memory may be used for nothing else before that.
  if (op.code == Opcode::Mbarrier) return {0, static_cast<int>(nesting_.ops().size())};
  Life life = spanOf(id);
  if (op.code == Opcode::BulkLoad) life.last = std::max(life.last, endOfPhase(id, op.operands[3]));
  if (const std::optional<Opcode> wait = waitFor(op)) life.last = std::max(life.last, endOfGroup(id, *wait));
  return life;
}

/// What lives on both sides of a loop's edge lives throughout the loop.
Life Allocations::acrossLoops(Life life) const {
  Life wider = life;
  for (const OpId id : nesting_.ops()) {
    const Life loop{nesting_.position(id), nesting_.end(id)};
    const auto isInside = [&](int position) { return loop.first < position && position <= loop.last; };
    if (!analysis::isLoop(fn_[id]) || isInside(life.first) == isInside(life.last)) continue;
    wider = {std::min(wider.first, loop.first), std::max(wider.last, loop.last)};
  }
  return wider;
}

std::map<int, Life> Allocations::lives() const {
  std::map<int, Life> lives;
  for (const OpId id : nesting_.ops()) {
    const Op& op = fn_[id];
    // Only effects use memory, and a loop that carries an address from one trip to the next.
    if (has(op.code, kPure) || op.code == Opcode::If) continue;
    for (const Value value : op.code == Opcode::Allocate || analysis::isLoop(op) ? op.results : op.operands) {
      for (const int number : behind(value)) {
        const Life use = lifeOf(id);
        Life& life = lives.try_emplace(number, use).first->second;
        life = {std::min(life.first, use.first), std::max(life.last, use.last)};
      }
    }
  }
  for (auto& [number, life] : lives) life = acrossLoops(life);
  return lives;
}

}  // namespace tilework::gpu
