// Asynchronous products finish in order, so what is in flight is a queue, and a wait names how many may remain.
// The products that end a loop's body stay in flight into the next trip, with the releases of their slots.
#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "analysis/nesting.h"
#include "gpu/occupancy.h"
#include "gpu/passes.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

class Waits : public opt::Rewriter {
 public:
  explicit Waits(Schedule& schedule) : Rewriter(schedule.fn), schedule_(schedule), nesting_(schedule.fn) {}

 private:
  struct Release {
    int ring = 0;
    Value use;
    Value condition;
  };
  struct InFlight {
    OpId mma;
    Value result;  ///< The old value that waits for it; none once a later product accumulates onto it.
    std::vector<Release> releases;
    bool isFromLastTrip = false;
  };

  const Product& productOf(OpId mma) const { return schedule_.products[fn[mma].attr(0)]; }
  bool isAsync(OpId id) const { return fn[id].code == Opcode::Mma && productOf(id).unit == Product::WarpGroup; }

  bool reads(OpId mma, int ring) const {
    const auto holds = [&](int buffer) { return buffer >= 0 && schedule_.buffers[buffer].ring == ring; };
    return holds(productOf(mma).a.buffer) || holds(productOf(mma).b.buffer);
  }

  /// Whether the product reads a buffer that its own region fills, and so may fill again.
  bool readsLocalBuffer(OpId mma) const {
    return std::ranges::any_of(nesting_.ops(), [&](OpId id) {
      if (fn[id].code != Opcode::SharedStore || nesting_.regionOf(id) != nesting_.regionOf(mma)) return false;
      return fn[id].attr(0) == productOf(mma).a.buffer || fn[id].attr(0) == productOf(mma).b.buffer;
    });
  }

  /// Whether the next trip's copies overwrite a stage that the product reads.
  bool readsNextStage(OpId mma) const {
    return std::ranges::any_of(std::array{productOf(mma).a.buffer, productOf(mma).b.buffer}, [&](int buffer) {
      return buffer >= 0 && schedule_.buffers[buffer].stages > 1 && !schedule_.buffers[buffer].hasSpareStage;
    });
  }

  bool accumulatesOnto(OpId id, Value value) const {
    return isAsync(id) && fn[id].operands[2] == value && nesting_.usersOf(value).size() == 1;
  }

  /// Waits for the first `count` products in flight.
  void retire(size_t count) {
    if (count == 0) return;
    const auto end = inFlight_.begin() + static_cast<ptrdiff_t>(count);
    Values finished;
    for (auto entry = inFlight_.begin(); entry != end; ++entry) {
      if (entry->result) finished.push_back(entry->result);
    }
    bind(finished,
         fn[b.create(Opcode::MmaWait, current(finished), b.typesOf(finished), {inFlight_.end() - end})].results);
    for (auto entry = inFlight_.begin(); entry != end; ++entry) {
      for (const Release& release : entry->releases) {
        b.create(Opcode::RingRelease, {release.use, release.condition}, {}, {release.ring});
      }
    }
    inFlight_.erase(inFlight_.begin(), end);
  }

  /// Whether the op computes the next trip's value of the product's left operand, which shares its registers.
  bool replacesLeftOperand(OpId id, OpId mma) const {
    const Region& region = fn[nesting_.regionOf(mma)];
    const auto argument = std::ranges::find(region.args, fn[mma].operands[0]);
    if (argument == region.args.end() || !fn.type(*argument).isTile()) return false;
    return std::ranges::count(fn[id].results, *(region.yields.end() - (region.args.end() - argument))) > 0;
  }

  /// How many of the products in flight must finish before `id` runs.
  size_t neededBy(OpId id) const {
    const Op& op = fn[id];
    if (has(op.code, kControl) || op.code == Opcode::Assert) return inFlight_.size();
    const bool computesTile = !op.results.empty() && fn.type(op.result()).isTile() && op.code != Opcode::Splat;
    const bool mayWriteOperand = isAsync(id) ? productOf(id).a.buffer < 0 : computesTile;
    size_t count = 0;
    for (size_t i = 0; i < inFlight_.size(); ++i) {
      const InFlight& entry = inFlight_[i];
      const bool usesResult = std::ranges::count(op.operands, entry.result) > 0 && !accumulatesOnto(id, entry.result);
      // This trip computes its left operand into the registers that the last trip's product still reads.
      const bool clobbers = entry.isFromLastTrip && productOf(entry.mma).a.buffer < 0 && mayWriteOperand;
      if (usesResult || clobbers || replacesLeftOperand(id, entry.mma)) count = i + 1;
    }
    return count;
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (op.code == Opcode::RingRelease) {
      for (auto entry = inFlight_.rbegin(); entry != inFlight_.rend(); ++entry) {
        if (entry->isFromLastTrip || !reads(entry->mma, op.attr(0))) continue;
        entry->releases.push_back({op.attr(0), current(op.operands[0]), current(op.operands[1])});
        return;
      }
    }
    retire(neededBy(id));
    if (op.code == Opcode::For) {
      if (const std::vector<OpId> trailing = trailingProducts(op);
          !trailing.empty() && schedule_.chooses(Transformation::Overlap, isWorthOverlapping(trailing))) {
        schedule_.remark(op.location, "a trip's last products stay in flight into the next trip");
        return overlapTrips(op, trailing);
      }
    }
    std::deque<InFlight> outside = std::exchange(inFlight_, {});  // A combiner's region must not wait for them.
    copy(id);
    inFlight_ = std::move(outside);
    if (isAsync(id)) {
      for (InFlight& entry : inFlight_) entry.result = entry.result == op.operands[2] ? Value{} : entry.result;
      inFlight_.push_back({id, op.result()});
      if (readsLocalBuffer(id)) retire(inFlight_.size());
    }
  }

  void finishRegion(RegionId old) override { retire(inFlight_.size() - keptInFlight_.get(old)); }

  /// Whether a yielded product starts from what the last trip yielded in its place. Another start would be copied into
  /// those registers while they are in flight.
  bool continuesOwnSum(const Region& body, OpId mma) const {
    const auto yielded = std::ranges::find(body.yields, fn[mma].result());
    if (yielded == body.yields.end()) return true;
    const Value carried = *(body.args.end() - (body.yields.end() - yielded));
    const std::function<bool(Value)> continues = [&](Value addend) {
      const Op* op = fn.definer(addend);
      if (op == nullptr || nesting_.regionOf(addend) != nesting_.regionOf(mma)) return addend == carried;
      if (op->code == Opcode::Mma) return continues(op->operands[2]);
      return has(op->code, kElementwise) &&
             (std::ranges::count(op->operands, carried) > 0 || continues(op->operands[0]));
    };
    return continues(fn[mma].operands[2]);
  }

  /// The products at the end of a loop's body whose results only the next trip needs.
  std::vector<OpId> trailingProducts(const Op& loop) const {
    std::vector<OpId> trailing;
    if (schedule_.savesRegisters || loop.attr(0) == kShortLoop) return trailing;
    const Region& body = fn[loop.regions[0]];
    for (auto id = body.ops.rbegin(); id != body.ops.rend() && !has(fn[*id].code, kControl); ++id) {
      if (!isAsync(*id)) continue;
      const Value result = fn[*id].result();
      const std::vector<OpId> users = nesting_.usersOf(result);
      const bool isOnlyCarried = users.size() == 1 && (nesting_.isYielded(result) || accumulatesOnto(users[0], result));
      const bool isLeftCarried = std::ranges::count(body.args, fn[*id].operands[0]) > 0 && productOf(*id).a.buffer < 0;
      // The assembler serialises a loop that computes left operands but never has all of its products finished.
      const bool isSecondFromRegisters = !trailing.empty() && productOf(*id).a.buffer < 0;
      if (isSecondFromRegisters) return {};
      if (!isOnlyCarried || !continuesOwnSum(body, *id) || isLeftCarried || readsLocalBuffer(*id) ||
          readsNextStage(*id))
        break;
      trailing.insert(trailing.begin(), *id);
    }
    // A carried value that is passed on untouched would be copied while in flight.
    const bool passesArgument = std::ranges::any_of(body.args, [&](Value argument) {
      return fn.type(argument).isTile() && std::ranges::count(body.yields, argument) > 0;
    });
    return passesArgument ? std::vector<OpId>{} : trailing;
  }

  /// If a trip is nothing but products, another warp group fills the gap, and waiting at once frees the slot sooner.
  bool isWorthOverlapping(const std::vector<OpId>& trailing) const {
    const auto computesTile = [&](OpId id) {
      return !isAsync(id) &&
             std::ranges::any_of(fn[id].results, [&](Value result) { return fn.type(result).isTile(); });
    };
    // Without rings, a barrier in each trip keeps the groups in step.
    const bool hasCompany =
        !schedule_.rings.empty() && (schedule_.roles[0].team.warps > schedule_.chip.warpsPerGroup ||
                                     Occupancy(schedule_).expectedBlocks(schedule_.consumerRegisters) > 1);
    return !hasCompany || std::ranges::any_of(fn[nesting_.regionOf(trailing[0])].ops, computesTile);
  }

  /// The queue that one trip hands to the next. `holders` are the loop's carried values, and `state` has a use and a
  /// condition for each release.
  std::deque<InFlight> handedOver(const Region& body, const std::vector<OpId>& trailing, const Values& holders,
                                  const Values& state) const {
    std::deque<InFlight> queue;
    for (const OpId id : body.ops) {
      if (std::ranges::count(trailing, id) > 0) {
        const auto yielded = std::ranges::find(body.yields, fn[id].result());
        queue.push_back(
            {id, yielded == body.yields.end() ? Value{} : *(holders.end() - (body.yields.end() - yielded)), {}, true});
      } else if (fn[id].code == Opcode::RingRelease) {
        const auto reader = std::find_if(queue.rbegin(), queue.rend(),
                                         [&](const InFlight& entry) { return reads(entry.mma, fn[id].attr(0)); });
        if (reader != queue.rend()) reader->releases.push_back({fn[id].attr(0)});
      }
    }
    auto next = state.begin();
    for (InFlight& entry : queue) {
      for (Release& release : entry.releases) {
        if (next == state.end()) break;
        release = {release.ring, next[0], next[1]};
        next += 2;
      }
    }
    return queue;
  }

  void overlapTrips(const Op& loop, const std::vector<OpId>& trailing) {
    const Region& body = fn[loop.regions[0]];
    const auto stateIn = [&](const Values& carried) {
      return Values(carried.begin() + std::ssize(loop.results), carried.end());
    };
    const Values operands = current(loop.operands);
    Values initial(operands.begin() + 3, operands.end());
    for (const InFlight& entry : handedOver(body, trailing, body.args, {})) {
      for (size_t i = 0; i < entry.releases.size(); ++i) initial.insert(initial.end(), {b.i32(0), b.boolean(false)});
    }
    keptInFlight_[loop.regions[0]] = trailing.size();
    const auto trip = [&](Value index, Values carried) {
      inFlight_ = handedOver(body, trailing, body.args, stateIn(carried));
      carried.insert(carried.begin(), index);
      Values next = rewriteRegion(loop.regions[0], carried);
      for (const InFlight& entry : inFlight_) {
        for (const Release& release : entry.releases) next.insert(next.end(), {release.use, release.condition});
      }
      return next;
    };
    const Values results = b.forLoop(operands[0], operands[1], operands[2], initial, trip, loop.attr(0));
    bind(loop.results, results);
    inFlight_ = handedOver(body, trailing, loop.results, stateIn(results));
    retire(inFlight_.size());
  }

  Schedule& schedule_;
  analysis::Nesting nesting_;
  std::deque<InFlight> inFlight_;
  Table<RegionId, size_t> keptInFlight_;
};

}  // namespace

void placeWaits(Schedule& schedule) {
  if (!schedule.products.empty()) Waits(schedule).run();
}

}  // namespace tilework::gpu
