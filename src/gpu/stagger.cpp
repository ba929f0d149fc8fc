// In a loop like attention's, each trip multiplies, works on the result, and multiplies again:
//
//   s = q k[j];  p = softmax(s);  acc += p v[j]
//
// The tensor cores idle during the work in the middle. Delaying the second product by one trip gives them something to
// do:
//
//   start s = q k[j];  start acc += p v[j-1];  p = softmax(s)
//
// Warp groups also take turns at starting their products, so that one's middle part falls under another's products.
#include <algorithm>
#include <optional>

#include "analysis/nesting.h"
#include "gpu/occupancy.h"
#include "gpu/passes.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

class Stagger : public opt::Rewriter {
 public:
  explicit Stagger(Schedule& schedule) : Rewriter(schedule.fn), schedule_(schedule), nesting_(schedule.fn) {}

 private:
  /// A loop's body in three parts. The next trip's `lead` runs before this one's `tail`.
  struct Parts {
    std::vector<OpId> lead;
    std::vector<OpId> rest;
    std::vector<OpId> tail;
    /// Narrows the tail's left operand, at the very start of the next trip. The wait for the previous tail then comes
    /// after a branch, where the assembler cannot hoist it above the work that it is meant to overlap.
    std::vector<OpId> handover;
    size_t accumulator = 0;  ///< Which carried value the tail updates.
    Values handed;           ///< What the tail needs from the other parts.
    Values repeated;         ///< What the tail computes again from those, and the other parts may use too.
  };

  const Product& productOf(OpId mma) const { return schedule_.products[fn[mma].attr(0)]; }
  bool isAsync(OpId id) const { return fn[id].code == Opcode::Mma && productOf(id).unit == Product::WarpGroup; }
  int ringOf(int buffer) const { return buffer < 0 ? -1 : schedule_.buffers[buffer].ring; }

  bool reads(OpId id, int ring) const {
    if (fn[id].code == Opcode::SharedLoad) return ringOf(fn[id].attr(0)) == ring;
    return fn[id].code == Opcode::Mma &&
           (ringOf(productOf(id).a.buffer) == ring || ringOf(productOf(id).b.buffer) == ring);
  }

  /// Whether a product needs nothing that its own trip computes in registers.
  bool isIndependent(OpId id) const {
    return isAsync(id) && productOf(id).a.buffer >= 0 && fn.constantBits(fn[id].operands[2]).has_value();
  }

  /// Moves the independent products, and the scalars and waits before them, to the front. Returns how many ops that is.
  size_t frontLoad(std::vector<OpId>& ops) const {
    Table<Value, bool> isLate;
    Table<OpId, bool> leads;
    for (auto id = ops.begin(); id != ops.end(); ++id) {
      const Op& op = fn[*id];
      const auto feeds = [&](OpId other) { return isIndependent(other) && reads(other, op.attr(0)); };
      const bool isScalar =
          has(op.code, kPure) && op.regions.empty() && (op.code == Opcode::Splat || !fn.type(op.result()).isTile());
      const bool belongs =
          isScalar || isIndependent(*id) || (op.code == Opcode::RingWait && std::any_of(id, ops.end(), feeds));
      leads[*id] = belongs && std::ranges::none_of(op.operands, [&](Value operand) { return isLate.get(operand); });
      for (const Value result : op.results) isLate[result] = !leads[*id] || op.code == Opcode::Mma;
    }
    return std::stable_partition(ops.begin(), ops.end(), [&](OpId id) { return leads.get(id); }) - ops.begin();
  }

  /// Whether `frontLoad` has moved a product ahead of other work on tiles, after the trip's first product.
  bool overtakesTiles(const std::vector<OpId>& before, const std::vector<OpId>& after, size_t leadSize) const {
    const auto leads = [&](OpId id) {
      return std::count(after.begin(), after.begin() + static_cast<int>(leadSize), id) > 0;
    };
    const auto work = std::find_if(
        std::ranges::find_if(before, [&](OpId id) { return isAsync(id); }), before.end(),
        [&](OpId id) { return !leads(id) && !fn[id].results.empty() && fn.type(fn[id].results[0]).isTile(); });
    return std::any_of(work, before.end(), [&](OpId id) { return isAsync(id) && leads(id); });
  }

  /// The last product, with the ops that prepare its accumulator and guard its slots.
  std::optional<Table<OpId, bool>> findTail(const Region& body, OpId last, Value accumulator) const {
    Table<OpId, bool> inTail;
    for (Values pending{accumulator}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      for (const OpId user : nesting_.usersOf(value)) {
        if (user != last && !has(fn[user].code, kElementwise)) return std::nullopt;
        if (user != last && !inTail[user]) pending.push_back(fn[user].result());
        inTail[user] = true;
      }
    }
    for (const OpId id : body.ops) {
      const Op& op = fn[id];
      if ((op.code != Opcode::RingWait && op.code != Opcode::RingRelease) || !reads(last, op.attr(0))) continue;
      const bool othersRead =
          std::ranges::any_of(body.ops, [&](OpId other) { return other != last && reads(other, op.attr(0)); });
      inTail[id] = op.code == Opcode::RingRelease || !othersRead;
    }
    return inTail.get(last) ? std::optional(inTail) : std::nullopt;
  }

  std::optional<Parts> divide(const Op& loop, const std::vector<OpId>& ops, size_t leadSize) const {
    const Region& body = fn[loop.regions[0]];
    const auto last = std::find_if(ops.rbegin(), ops.rend(), [&](OpId id) { return isAsync(id); });
    const auto yielded = std::ranges::find(body.yields, fn[*last].result());
    if (productOf(*last).a.buffer >= 0 || yielded == body.yields.end() || nesting_.usersOf(*yielded).size() != 1)
      return std::nullopt;
    Parts parts{.accumulator = static_cast<size_t>(yielded - body.yields.begin())};
    const Value accumulator = body.args[parts.accumulator + 1];
    const auto inTail = findTail(body, *last, accumulator);
    if (!inTail) return std::nullopt;

    // Repeating a broadcast in the tail is cheaper than carrying its result there.
    const std::function<void(Value)> hand = [&](Value value) {
      const OpId id = fn.definerId(value);
      if (value == accumulator || nesting_.regionOf(value) != loop.regions[0] || (id && inTail->get(id))) return;
      if (id && (fn[id].code == Opcode::Broadcast || fn[id].code == Opcode::Splat)) {
        hand(fn[id].operands[0]);
        parts.tail.push_back(id);
        parts.repeated.push_back(value);
      } else if (id && fn[id].code == Opcode::FCast && nesting_.usersOf(value) == std::vector{*last}) {
        hand(fn[id].operands[0]);
        parts.handover.push_back(id);
      } else if (std::ranges::count(parts.handed, value) == 0) {
        parts.handed.push_back(value);
      }
    };
    for (size_t i = 0; i < ops.size(); ++i) {
      if (inTail->get(ops[i])) std::ranges::for_each(fn[ops[i]].operands, hand);
      (inTail->get(ops[i]) ? parts.tail : i < leadSize ? parts.lead : parts.rest).push_back(ops[i]);
    }
    return parts;
  }

  void rewriteAll(const std::vector<OpId>& ops) {
    for (const OpId id : ops) {
      b.location = fn[id].location;
      copy(id);
    }
  }

  void takeTurn(TurnStep step) {
    if (schedule_.takesTurns) b.create(Opcode::Turn, {}, {}, attributes(step));
  }

  /// Rewrites ops with the values that an earlier trip handed over.
  void rewriteHanded(const std::vector<OpId>& ops, const Parts& parts, const Values& handed) {
    const Values thisTrips = current(parts.handed);
    const Values repeated = current(parts.repeated);
    bind(parts.handed, handed);
    rewriteAll(ops);
    bind(parts.handed, thisTrips);
    bind(parts.repeated, repeated);
  }

  /// Returns the new accumulator.
  Value runTail(const Region& body, const Parts& parts, Value accumulator, const Values& handed) {
    bind(body.args[parts.accumulator + 1], accumulator);
    rewriteHanded(parts.tail, parts, handed);
    return current(body.yields[parts.accumulator]);
  }

  /// The loop with at least one trip.
  Values staggered(const Op& loop, const Parts& parts, const Values& operands) {
    const Region& body = fn[loop.regions[0]];
    const auto handedIn = [&](const Values& carried) {
      return Values(carried.begin() + std::ssize(body.yields), carried.end());
    };
    const auto trip = [&](Value index, Values carried, bool isFirst) {
      Value accumulator = carried[parts.accumulator];
      const Values handed = handedIn(carried);
      carried.insert(carried.begin(), index);
      bind(body.args, carried);
      if (!isFirst) rewriteHanded(parts.handover, parts, handed);
      takeTurn(TurnStep::Wait);
      rewriteAll(parts.lead);
      if (!isFirst) accumulator = runTail(body, parts, accumulator, handed);
      takeTurn(TurnStep::Pass);
      rewriteAll(parts.rest);
      Values next = current(body.yields);
      next[parts.accumulator] = accumulator;
      std::ranges::copy(current(parts.handed), std::back_inserter(next));
      return next;
    };
    const Values afterFirst = trip(operands[0], {operands.begin() + 3, operands.end()}, true);
    Values results = b.forLoop(
        b.add(operands[0], operands[2]), operands[1], operands[2], afterFirst,
        [&](Value index, const Values& carried) { return trip(index, carried, false); }, loop.attr(0));
    rewriteHanded(parts.handover, parts, handedIn(results));
    results[parts.accumulator] = runTail(body, parts, results[parts.accumulator], handedIn(results));
    results.resize(body.yields.size());
    return results;
  }

  bool hasRoomToStagger() const {
    const int groups = schedule_.roles[0].team.warps / schedule_.chip.warpsPerGroup;
    return schedule_.consumerRegisters <= (groups > 2 ? 112 : 232);
  }

  const Product& lastProduct(const Parts& parts) const {
    return productOf(*std::find_if(parts.tail.rbegin(), parts.tail.rend(), [&](OpId op) { return isAsync(op); }));
  }

  /// Whether a trip's products take longer than the work on each element of the last one's left operand.
  bool productsDominate(const Parts& parts) const {
    constexpr int64_t kTermsPerElement = 192;
    int64_t terms = 0;
    for (const auto* ops : {&parts.lead, &parts.rest, &parts.tail}) {
      for (const OpId id : *ops)
        terms += isAsync(id) ? int64_t{productOf(id).m} * productOf(id).n * productOf(id).k : 0;
    }
    return terms >= kTermsPerElement * lastProduct(parts).m * lastProduct(parts).k;
  }

  /// Staggering keeps a left operand beside the next scores. If a further block fits without that, its warps hide more.
  bool choosesToStagger(const Parts& parts) {
    const Product& last = lastProduct(parts);
    const int lean =
        staggeredRegisters_ - last.m * last.k * bytesOf(last.a.element) / 4 / schedule_.roles[0].team.threads();
    const Occupancy occupancy(schedule_);
    const int blocks = occupancy.expectedBlocks(staggeredRegisters_);
    const bool crowdsOut = occupancy.expectedBlocks(lean) > blocks;
    if (schedule_.chooses(Transformation::Stagger, !crowdsOut && (blocks == 1 || productsDominate(parts)))) return true;
    schedule_.consumerRegisters = lean;
    schedule_.savesRegisters = crowdsOut;
    return false;
  }

  bool choosesTurns(const Op& loop) {
    schedule_.takesTurns =
        schedule_.roles[0].team.warps > schedule_.chip.warpsPerGroup && schedule_.chooses(Transformation::Turns, true);
    if (schedule_.takesTurns) schedule_.remark(loop.location, "warp groups take turns at the tensor cores");
    return schedule_.takesTurns;
  }

  /// For a trip whose only product starts from zero and is then worked on, as when each block has its own scale.
  void surroundWithTurn(std::vector<OpId>& ops) {
    const auto turn = [&](TurnStep step) { return fn.addOp({Opcode::Turn, {}, {}, attributes(step)}); };
    const auto product = std::ranges::find_if(ops, [&](OpId op) { return isAsync(op); });
    ops.insert(ops.insert(product + 1, turn(TurnStep::Pass)) - 1, turn(TurnStep::Wait));
  }

  void rewrite(OpId id) override {
    const Op& loop = fn[id];
    if (loop.code != Opcode::For || loop.attr(0) == kProgramLoop) return copy(id);
    std::vector<OpId> ops = fn[loop.regions[0]].ops;
    const auto isPlain = [&](OpId op) {
      return !has(fn[op].code, kControl) && fn[op].code != Opcode::SharedStore && fn[op].code != Opcode::Sync;
    };
    const auto count = [&](bool independent) {
      return std::ranges::count_if(ops, [&](OpId op) { return isAsync(op) && isIndependent(op) == independent; });
    };
    if (!std::ranges::all_of(ops, isPlain) || count(true) == 0) return copy(id);
    if (count(false) == 0) {
      if (count(true) == 1 && choosesTurns(loop)) surroundWithTurn(fn[loop.regions[0]].ops);
      return copy(id);
    }

    const size_t leadSize = frontLoad(ops);
    const Values operands = current(loop.operands);
    const bool ascends = fn.constantInt(operands[2]).value_or(0) > 0;
    const auto parts =
        ascends && loop.attr(0) != kShortLoop && hasRoomToStagger() ? divide(loop, ops, leadSize) : std::nullopt;
    if (!parts || !choosesToStagger(*parts)) {
      if (!parts && loop.attr(0) != kShortLoop)
        schedule_.remark(loop.location,
                         "trips not staggered: the last product must only continue its sum, with registers to spare");
      if (!schedule_.options.allows(Transformation::FrontLoad)) return copy(id);
      if (overtakesTiles(fn[loop.regions[0]].ops, ops, leadSize))
        schedule_.remark(loop.location, "products that need nothing from their own trip start first");
      fn[loop.regions[0]].ops = ops;
      return copy(id);
    }
    schedule_.remark(loop.location, "the last product of each trip overlaps the next trip");
    choosesTurns(loop);
    bind(loop.results,
         b.ifElse(
             b.compare(Predicate::Lt, operands[0], operands[1]), [&] { return staggered(loop, *parts, operands); },
             [&] { return Values(operands.begin() + 3, operands.end()); }));
  }

  Schedule& schedule_;
  analysis::Nesting nesting_;
  const int staggeredRegisters_ = schedule_.consumerRegisters;
};

}  // namespace

void staggerProducts(Schedule& schedule) {
  bool hasFreshSums = false;
  walk(schedule.fn, Function::bodyId(), [&](OpId id) {
    hasFreshSums |= schedule.fn[id].code == Opcode::Mma && schedule.fn.constantBits(schedule.fn[id].operands[2]);
  });
  if (schedule.rings.empty() || (schedule.products.size() < 2 && !hasFreshSums)) return;
  Stagger(schedule).run();
  opt::removeDeadCode(schedule.fn);
}

}  // namespace tilework::gpu
