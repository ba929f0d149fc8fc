#include "nvidia/overlap.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>

#include "ir/builder.h"
#include "opt/rewriter.h"

namespace tilework::nvidia {

using namespace ir;

namespace {

constexpr size_t kSumsOfProduct = 4;

bool is(const Op& op, std::string_view instruction) {
  return op.code == Opcode::Machine && op.text.starts_with(instruction);
}

bool isProduct(const Op& op) { return is(op, "mma.sync"); }

/// Whether the op, or one within it, is a barrier or reaches shared memory other than by an asynchronous copy.
bool meetsOtherThreads(const Function& fn, OpId id) {
  const Op& op = fn[id];
  const auto holdsOne = [&](RegionId region) {
    return std::ranges::any_of(fn[region].ops, [&](OpId inner) { return meetsOtherThreads(fn, inner); });
  };
  const auto mentions = [&](std::string_view word) { return op.text.find(word) != std::string::npos; };
  return is(op, "bar.") || (op.code == Opcode::Machine && mentions(".shared") && !mentions("cp.async")) ||
         std::ranges::any_of(op.regions, holdsOne);
}

/// Positions in the body of a staged loop.
struct Trip {
  ptrdiff_t firstCopy = 0;  ///< After the barrier.
  ptrdiff_t endOfCopies = 0;
  bool hasTwoStages = false;
};

std::optional<Trip> tripOf(const Function& fn, const Op& loop) {
  if (loop.code != Opcode::For) return std::nullopt;
  const std::vector<OpId>& ops = fn[loop.regions[0]].ops;
  const auto find = [&](auto from, std::string_view instruction) {
    return std::find_if(from, ops.end(), [&](OpId id) { return is(fn[id], instruction); });
  };
  const auto wait = find(ops.begin(), "cp.async.wait_group");
  // A loop around a staged one holds the waits at both its ends.
  if (wait == ops.end() || find(wait + 1, "cp.async.wait_group") != ops.end()) return std::nullopt;
  const auto barrier = find(wait, "bar.");
  const auto commit = find(barrier, "cp.async.commit_group");
  if (commit == ops.end() || find(commit, "mma.sync") == ops.end()) return std::nullopt;
  // Barriers were placed for the order that these have now.
  if (std::any_of(barrier + 1, commit, [&](OpId id) { return meetsOtherThreads(fn, id); })) return std::nullopt;
  return Trip{barrier + 1 - ops.begin(), commit + 1 - ops.begin(), is(fn[*wait], "cp.async.wait_group 0")};
}

/// Calls `visit` with each staged loop and the region that holds it.
void forEachStagedLoop(Function& fn, RegionId region, const std::function<void(RegionId, OpId, const Trip&)>& visit) {
  for (const OpId id : std::vector(fn[region].ops)) {
    for (const RegionId inner : fn[id].regions) forEachStagedLoop(fn, inner, visit);
    if (const std::optional<Trip> trip = tripOf(fn, fn[id])) visit(region, id, *trip);
  }
}

void replaceUses(Function& fn, RegionId region, const std::map<Value, Value>& replacements) {
  const auto replace = [&](Values& values) {
    for (Value& value : values) value = replacements.contains(value) ? replacements.at(value) : value;
  };
  replace(fn[region].yields);
  for (const OpId id : fn[region].ops) {
    replace(fn[id].operands);
    for (const RegionId inner : fn[id].regions) replaceUses(fn, inner, replacements);
  }
}

class LastStep {
 public:
  LastStep(Function& fn, RegionId outer, OpId loop)
      : fn_(fn), outer_(outer), id_(loop), loop_(fn[loop]), body_(fn[loop_.regions[0]]) {}

  /// The products whose results the loop only carries. They must be some of all, and end chains that start at the
  /// loop's arguments.
  bool find() {
    const Table<Value, int> uses = opt::countUses(fn_);
    size_t products = 0;
    for (const OpId id : body_.ops) {
      const Op& op = fn_[id];
      if (!isProduct(op)) continue;
      ++products;
      const Op* earlier = fn_.definer(op.operands.back());
      if (earlier != nullptr && !isProduct(*earlier)) return false;
      const auto isOnlyCarried = [&](Value sum) {
        return uses.get(sum) == 1 && std::ranges::count(body_.yields, sum) == 1;
      };
      if (op.results.size() == kSumsOfProduct && std::ranges::all_of(op.results, isOnlyCarried)) step_.push_back(id);
    }
    for (const OpId id : body_.ops) {
      // The sums that a trip starts with will not be whole before its first product.
      const auto isUnfinished = [&](Value value) {
        const auto argument = std::ranges::find(body_.args.begin() + 1, body_.args.end(), value);
        return argument != body_.args.end() &&
               std::ranges::count(step_, fn_.definerId(body_.yields[argument - body_.args.begin() - 1])) > 0;
      };
      bool readsOne = false;
      if (!isProduct(fn_[id])) forEachUse(fn_, id, [&](Value used) { readsOne |= isUnfinished(used); });
      if (readsOne) return false;
    }
    return !step_.empty() && step_.size() < products;
  }

  void delay(const Trip& trip) {
    Builder before(fn_, fn_.addRegion());
    before.location = loop_.location;
    for (const OpId id : step_) carryOperands(fn_[id], before);
    std::erase_if(body_.ops, [&](OpId id) { return std::ranges::count(step_, id) > 0; });

    Builder inside(fn_, fn_.addRegion());
    const Values arguments(body_.args.begin() + 1, body_.args.end());
    replaceUses(fn_, loop_.regions[0], byPosition(arguments, finish(inside, arguments)));
    // The first reads are under way before these products start.
    const auto first = std::find_if(body_.ops.begin() + trip.endOfCopies, body_.ops.end(),
                                    [&](OpId id) { return isProduct(fn_[id]); });
    body_.ops.insert(first, fn_[inside.region].ops.begin(), fn_[inside.region].ops.end());

    Builder after(fn_, fn_.addRegion());
    after.location = loop_.location;
    const Values results = loop_.results;
    const auto unfinished = [&] {
      Values sums;
      for (const size_t position : sums_) sums.push_back(results[position]);
      return sums;
    };
    const Value hasRun = after.compare(Predicate::Lt, loop_.operands[0], loop_.operands[1]);
    replaceUses(fn_, outer_,
                byPosition(results, after.ifElse(
                                        hasRun, [&] { return finish(after, results); }, unfinished)));
    std::vector<OpId>& ops = fn_[outer_].ops;
    ops.insert(std::ranges::find(ops, id_) + 1, fn_[after.region].ops.begin(), fn_[after.region].ops.end());
    ops.insert(std::ranges::find(ops, id_), fn_[before.region].ops.begin(), fn_[before.region].ops.end());
  }

 private:
  /// The first trip multiplies zeros.
  void carryOperands(const Op& product, Builder& before) {
    const size_t factors = product.operands.size() - kSumsOfProduct;
    for (size_t i = 0; i < factors; ++i) {
      const Value factor = product.operands[i];
      if (!factors_.try_emplace(factor, body_.yields.size()).second) continue;
      body_.yields.push_back(factor);
      fn_.addArgument(loop_.regions[0], fn_.type(factor));
      loop_.operands.push_back(before.constant(fn_.type(factor), 0));
      fn_.addResult(id_, fn_.type(factor));
    }
    for (size_t i = 0; i < kSumsOfProduct; ++i) {
      sums_.push_back(std::ranges::find(body_.yields, product.results[i]) - body_.yields.begin());
      body_.yields[sums_.back()] = product.operands[factors + i];
    }
  }

  /// Makes the step on what the loop carries, and gives its sums.
  Values finish(Builder& b, const Values& carried) {
    Values sums;
    for (const OpId id : step_) {
      const Op& product = fn_[id];
      Values operands;
      for (size_t i = 0; i + kSumsOfProduct < product.operands.size(); ++i)
        operands.push_back(carried[factors_.at(product.operands[i])]);
      for (size_t i = 0; i < kSumsOfProduct; ++i) operands.push_back(carried[sums_[sums.size() + i]]);
      b.location = product.location;
      Op& made = fn_[b.create(product.code, operands, b.typesOf(product.results), product.attrs)];
      made.text = product.text;
      sums.insert(sums.end(), made.results.begin(), made.results.end());
    }
    return sums;
  }

  std::map<Value, Value> byPosition(const Values& carried, const Values& sums) const {
    std::map<Value, Value> replacements;
    for (size_t i = 0; i < sums.size(); ++i) replacements[carried[sums_[i]]] = sums[i];
    return replacements;
  }

  Function& fn_;
  RegionId outer_;
  OpId id_;
  Op& loop_;
  Region& body_;
  std::vector<OpId> step_;
  std::map<Value, size_t> factors_;  ///< Their positions among the carried values, like the next.
  std::vector<size_t> sums_;
};

/// ptxas would compute them again in each trip.
void hoistAddresses(Function& fn, RegionId outer, OpId loop, Trip& trip) {
  Region& body = fn[fn[loop].regions[0]];
  Table<Value, bool> varies;
  for (const Value argument : body.args) varies[argument] = true;
  std::vector<OpId> kept;
  std::vector<OpId> hoisted;
  for (ptrdiff_t at = 0; at < std::ssize(body.ops); ++at) {
    const Op& op = fn[body.ops[at]];
    const bool stays = at < trip.firstCopy || at >= trip.endOfCopies || !has(op.code, kElementwise) ||
                       std::ranges::any_of(op.operands, [&](Value operand) { return varies.get(operand); });
    for (const Value result : op.results) varies[result] = stays;
    (stays ? kept : hoisted).push_back(body.ops[at]);
  }
  body.ops = std::move(kept);
  trip.endOfCopies -= std::ssize(hoisted);
  fn[outer].ops.insert(std::ranges::find(fn[outer].ops, loop), hoisted.begin(), hoisted.end());
}

/// Copies cannot pass reads of shared memory, so they go where the trip does most without any. The later they start,
/// the less time they have to land.
ptrdiff_t placeForCopies(const Function& fn, std::span<const OpId> ops, bool hasTwoStages) {
  ptrdiff_t best = 0;
  ptrdiff_t longest = 0;
  ptrdiff_t afterRead = 0;
  const ptrdiff_t latest = std::ssize(ops) / (hasTwoStages ? 2 : 1);
  for (ptrdiff_t at = 0; at < std::ssize(ops) && afterRead <= latest; ++at) {
    if (is(fn[ops[at]], "ldmatrix") || is(fn[ops[at]], "ld.shared")) afterRead = at + 1;
    if (afterRead > 0 && at + 1 - afterRead >= longest)
      std::tie(best, longest) = std::pair(afterRead, at + 1 - afterRead);
  }
  return best;
}

void moveCopies(Function& fn, std::vector<OpId>& ops, const Trip& trip) {
  const std::vector<OpId> copying(ops.begin() + trip.firstCopy, ops.begin() + trip.endOfCopies);
  std::vector<OpId> order(ops.begin() + trip.endOfCopies, ops.end());
  order.insert(order.begin() + placeForCopies(fn, order, trip.hasTwoStages), copying.begin(), copying.end());
  Table<OpId, bool> isWaiting;
  for (const OpId id : order) isWaiting[id] = true;
  ops.resize(trip.firstCopy);
  // The rest of the trip may share arithmetic with them.
  const std::function<void(OpId)> place = [&](OpId id) {
    if (!isWaiting.get(id)) return;
    isWaiting[id] = false;
    forEachUse(fn, id, [&](Value used) { place(fn.definerId(used)); });
    ops.push_back(id);
  };
  std::ranges::for_each(order, place);
}

}  // namespace

bool delayLastSteps(Function& threads) {
  bool hasDelayed = false;
  forEachStagedLoop(threads, Function::bodyId(), [&](RegionId outer, OpId loop, const Trip& trip) {
    LastStep step(threads, outer, loop);
    if (!step.find()) return;
    step.delay(trip);
    hasDelayed = true;
  });
  return hasDelayed;
}

void postponeCopies(Function& threads) {
  forEachStagedLoop(threads, Function::bodyId(), [&](RegionId outer, OpId loop, Trip trip) {
    hoistAddresses(threads, outer, loop, trip);
    moveCopies(threads, threads[threads[loop].regions[0]].ops, trip);
  });
}

}  // namespace tilework::nvidia
