// Tracks the accesses made since the last barrier, and puts a `sync` before one that conflicts with any of them.
// Rings need none: their signals order them.
#include <algorithm>
#include <set>
#include <utility>

#include "analysis/effects.h"
#include "analysis/nesting.h"
#include "analysis/views.h"
#include "gpu/passes.h"
#include "gpu/shared_uses.h"

namespace tilework::gpu {

using namespace ir;

namespace {

class Barriers {
 public:
  explicit Barriers(Schedule& schedule)
      : schedule_(schedule), fn_(schedule.fn), nesting_(fn_), aliases_(fn_), views_(fn_), uses_(schedule, nesting_) {}

  void run() {
    for (size_t role = 0; role < schedule_.roles.size(); ++role) {
      visit(schedule_.regionOf(role), {});
      insert(schedule_.regionOf(role));
    }
  }

 private:
  struct Access {
    OpId op;
    OpId loop;             ///< The outermost loop that has started a new trip since, if any.
    int lacks = kBarrier;  ///< What of a Sync has not come since, and could matter.

    auto operator<=>(const Access&) const = default;
  };
  using Pending = std::set<Access>;

  SharedSpan spanOf(int buffer) const {
    const Buffer& held = schedule_.buffers[buffer];
    return {held.offset, held.offset + held.slotBytes()};
  }

  const Scratch* blockScratch(OpId id) const {
    const auto found = schedule_.scratches.find(id);
    return found == schedule_.scratches.end() || found->second.exchange.withinWarps ? nullptr : &found->second;
  }

  /// What the op writes first, or for a product what it reads, outside the rings.
  std::vector<SharedSpan> sharedSpans(OpId id) const {
    const Op& op = fn_[id];
    if (const Scratch* scratch = blockScratch(id)) return {{scratch->offset, scratch->offset + scratch->bytes()}};
    if (op.code == Opcode::SharedStore) return {spanOf(op.attr(0))};
    std::vector<SharedSpan> spans;
    for (int index = 0; index < std::ssize(schedule_.products); ++index) {
      const Product& product = schedule_.products[index];
      // An asynchronous product reads until it is waited for.
      const bool reads = op.code == Opcode::Mma ? op.attr(0) == index
                                                : op.code == Opcode::MmaWait && product.unit == Product::WarpGroup;
      for (const int buffer : {product.a.buffer, product.b.buffer}) {
        if (reads && buffer >= 0 && schedule_.buffers[buffer].ring < 0) spans.push_back(spanOf(buffer));
      }
    }
    return spans;
  }

  bool sharedConflict(OpId earlier, OpId later) const {
    if (schedule_.options.isExplicit) {
      const SharedUse use = uses_.of(later);
      return use.needsBarrierAfter(uses_.of(earlier)) ||
             (use.is(SharedUse::kSignals) && analysis::accessedPointer(fn_[earlier]));
    }
    if (fn_[later].code == Opcode::MmaWait) return false;
    if (fn_[later].code == Opcode::Mma && fn_[earlier].code != Opcode::SharedStore) return false;
    return overlap(sharedSpans(earlier), sharedSpans(later));
  }

  /// Equal steps through memory, along an axis of a tile or from trip to trip.
  struct Steps {
    int64_t bytes = 0;  ///< Zero if they are not constant.
    int64_t count = 0;
  };

  /// Whether each kind of step is longer than all that the shorter ones cover, so that no address comes twice.
  static bool neverMeet(std::vector<Steps> all, int elementBytes) {
    std::ranges::sort(all, {}, &Steps::bytes);
    __int128_t covered = elementBytes;
    for (const Steps& steps : all) {
      if (steps.count > 1 && steps.bytes < covered) return false;
      covered += __int128_t{steps.bytes} * std::max<int64_t>(steps.count - 1, 0);
    }
    return true;
  }

  Steps tripsOf(const analysis::View& view, OpId loopId) const {
    const Op& loop = fn_[loopId];
    const auto step = loop.code == Opcode::For ? fn_.constantInt(loop.operands[2]) : std::nullopt;
    if (step.value_or(0) == 0 || nesting_.isDefinedIn(loopId, view.base)) return {0, INT64_MAX};
    int64_t advance = 0;
    for (const auto& [variables, coefficient] : view.offset.origin.terms()) {
      if (variables == Values{fn_[loop.regions[0]].args[0]}) {
        advance = coefficient * *step;
      } else if (std::ranges::any_of(variables,
                                     [&](Value variable) { return nesting_.isDefinedIn(loopId, variable); })) {
        return {0, INT64_MAX};
      }
    }
    const auto start = fn_.constantInt(loop.operands[0]);
    const auto stop = fn_.constantInt(loop.operands[1]);
    const bool isCounted = start >= 0 && stop > start && *step > 0;
    return {std::abs(advance), isCounted ? (*stop - *start - 1) / *step + 1 : INT64_MAX};
  }

  /// Whether any address that both ops reach is reached by one thread only.
  bool staysInThread(const Access& earlier, OpId later) {
    const Value pointer = fn_[later].operands[0];
    const Layout layout = schedule_.opLayouts.get(later);
    if (fn_[earlier.op].operands[0] != pointer || schedule_.opLayouts.get(earlier.op) != layout) return false;
    const bool bothByOwners = has(fn_[earlier.op].code, kWrites) && has(fn_[later].code, kWrites);
    if (!fn_.type(pointer).isTile()) return bothByOwners;
    const auto view = views_.viewOf(pointer);
    if (!view || !view->offset.unwrapped.empty() || (layout.copyBits() != 0 && !bothByOwners)) return false;
    std::vector<Steps> steps(view->offset.strides.size());
    for (size_t axis = 0; axis < steps.size(); ++axis)
      steps[axis] = {std::abs(view->offset.strides[axis].constant().value_or(0)), fn_.shape(pointer)[axis]};
    if (earlier.loop && nesting_.isDefinedIn(earlier.loop, pointer)) steps.push_back(tripsOf(*view, earlier.loop));
    // A cast of a pointer leaves the same value, so the two may differ in width.
    const auto bytesIn = [&](OpId access) { return bytesOf(fn_.element(fn_[access].operands[2])); };
    return neverMeet(std::move(steps), std::max(bytesIn(earlier.op), bytesIn(later)));
  }

  bool globalConflict(const Access& earlier, OpId later) {
    const Op& first = fn_[earlier.op];
    const Op& second = fn_[later];
    if (!analysis::accessedPointer(first) || !analysis::accessedPointer(second) || isOtherProgram(earlier))
      return false;
    if (!has(first.code, kWrites) && !has(second.code, kWrites)) return false;
    if (!aliases_.mayOverlap(first.operands[0], second.operands[0])) return false;
    const auto commutes = [&](const Op& op) {
      return op.code == Opcode::Atomic && op.attr<AtomicKind>(0) != AtomicKind::Exchange &&
             nesting_.usersOf(op.result()).empty();
    };
    if (commutes(first) && commutes(second) && first.attrs[0] == second.attrs[0]) return false;
    return !staysInThread(earlier, later);
  }

  bool isOtherProgram(const Access& access) const {
    return access.loop && fn_[access.loop].code == Opcode::For && fn_[access.loop].attr(0) == kProgramLoop;
  }

  static bool hasOrder(const Op& op, MemoryOrder half) {
    if (op.code != Opcode::Atomic && op.code != Opcode::AtomicCas) return false;
    const auto order = op.attr<MemoryOrder>(op.code == Opcode::Atomic ? 1 : 0);
    return order == half || order == MemoryOrder::AcquireRelease;
  }

  int syncNeeded(OpId id, const Pending& pending) {
    const Op& op = fn_[id];
    int sync = 0;
    for (const Access& access : pending) {
      const Op& earlier = fn_[access.op];
      if ((access.lacks & kPublish) != 0 && op.code == Opcode::BulkLoad &&
          overlap(uses_.of(access.op).spans, uses_.of(id).spans))
        sync |= kBarrier | kPublish;
      if (access.op == id && op.code == Opcode::TensorStore && !isOtherProgram(access))
        sync |= kBarrier | kFinishStores;
      if ((access.lacks & kBarrier) == 0) continue;
      if (sharedConflict(access.op, id) || globalConflict(access, id)) sync |= kBarrier;
      const bool bothGlobal = analysis::accessedPointer(earlier) && analysis::accessedPointer(op);
      if (bothGlobal && (hasOrder(op, MemoryOrder::Release) || hasOrder(earlier, MemoryOrder::Acquire)))
        sync |= kBarrier;
    }
    return op.code == Opcode::Barrier ? kBarrier : sync;
  }

  void passBarrier(Pending& pending, int sync) const {
    if (sync == 0) return;
    for (Access access : std::exchange(pending, {})) {
      if (fn_[access.op].code != Opcode::TensorStore || (sync & kFinishStores) != 0) access.lacks &= ~sync;
      if (access.lacks != 0) pending.insert(access);
    }
  }

  Pending visit(RegionId region, Pending pending) {
    for (const OpId id : fn_[region].ops) {
      const Op& op = fn_[id];
      if (op.code == Opcode::If) {
        Pending other = visit(op.regions[1], pending);
        pending = visit(op.regions[0], std::move(pending));
        pending.merge(other);
      } else if (op.code == Opcode::AwaitCopies) {
        passBarrier(pending, kBarrier);
      } else if (op.code == Opcode::Fence) {
        passBarrier(pending, kPublish);
      } else if (op.code == Opcode::Fork || op.code == Opcode::Rejoin) {
        passBarrier(pending, kBarrier | kPublish);
      } else if (analysis::isLoop(op)) {
        pending = visitLoop(id, std::move(pending));
      } else if (op.code == Opcode::Barrier || has(op.code, kReads) || has(op.code, kWrites) ||
                 !sharedSpans(id).empty() || !uses_.of(id).spans.empty()) {
        passBarrier(pending, syncs_[id]);
        syncs_[id] |= syncNeeded(id, pending);
        passBarrier(pending, syncs_[id] | (blockScratch(id) != nullptr ? kBarrier : 0));
        pending.insert({id, {}, uses_.of(id).is(SharedUse::kLeavesFence) ? kBarrier | kPublish : kBarrier});
      }
    }
    return pending;
  }

  Pending visitLoop(OpId id, Pending entering) {
    for (;;) {
      Pending leaving = entering;
      Pending afterTest;
      for (const RegionId region : fn_[id].regions) {
        afterTest = leaving;
        leaving = visit(region, std::move(leaving));
      }
      const size_t known = entering.size();
      for (Access access : leaving) {
        const bool isInside = nesting_.contains(id, access.op);
        if (isInside && (!access.loop || nesting_.contains(id, access.loop))) access.loop = id;
        entering.insert(access);
      }
      if (entering.size() == known) return afterTest;
    }
  }

  void insert(RegionId region) {
    std::vector<OpId> ops;
    bool holdsTurn = false;
    for (const OpId id : fn_[region].ops) {
      if (fn_[id].code == Opcode::Turn) holdsTurn = fn_[id].attr<TurnStep>(0) == TurnStep::Wait;
      // A group that waits for its turn would never reach this barrier.
      if (holdsTurn && (syncs_[id] != 0 || blockScratch(id) != nullptr)) schedule_.takesTurns = false;
      for (const RegionId inner : fn_[id].regions) insert(inner);
      if (syncs_[id] != 0) ops.push_back(fn_.addOp({Opcode::Sync, {}, {}, {syncs_[id]}, {}, {}, fn_[id].location}));
      if (fn_[id].code != Opcode::Barrier) ops.push_back(id);
    }
    fn_[region].ops = std::move(ops);
  }

  Schedule& schedule_;
  Function& fn_;
  analysis::Nesting nesting_;
  analysis::Aliases aliases_;
  analysis::Views views_;
  SharedUses uses_;
  Table<OpId, int> syncs_;
};

}  // namespace

void placeBarriers(Schedule& schedule) { Barriers(schedule).run(); }

}  // namespace tilework::gpu
