// A kernel that walks a row twice should fetch it from memory once. The row's last tiles are all requested at the
// start and copied to shared memory, as many as fit without crowding out another block. The rest must stay in the L2
// cache, where data that no one will read again would displace them: the rows that other programs have finished with,
// and the output. Those leave first.
#include <algorithm>
#include <map>

#include "analysis/effects.h"
#include "analysis/nesting.h"
#include "analysis/views.h"
#include "gpu/access_layout.h"
#include "gpu/occupancy.h"
#include "gpu/passes.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;
using analysis::Polynomial;

namespace {

/// A load that moves along with a loop, with the loop's index replaced by a variable that all walks share.
struct Walk {
  OpId load;
  OpId loop;
  analysis::View view;
  std::optional<analysis::Box> box;

  bool hasRowOf(const Walk& other) const {
    return view.base == other.view.base && view.offset.origin == other.view.offset.origin;
  }
};

std::vector<Walk> findWalks(const Function& fn, const analysis::Nesting& nesting) {
  analysis::Views views(fn);
  std::vector<Walk> walks;
  for (const OpId id : nesting.ops()) {
    const OpId loop = nesting.parentOf(id);
    if (fn[id].code != Opcode::Load || !loop || fn[loop].code != Opcode::For) continue;
    const auto view = views.viewOf(fn[id].operands[0]);
    const Value index = fn[fn[loop].regions[0]].args[0];
    const bool isOwnRow =
        nesting.dependsOn({fn[id].operands[0]}, [&](OpId op) { return fn[op].code == Opcode::ProgramId; });
    if (!view || !view->offset.origin.terms().contains({index}) || !isOwnRow) continue;
    const auto shareIndex = [&](Polynomial& polynomial) {
      const auto term = polynomial.terms().find({index});
      if (term != polynomial.terms().end())
        polynomial = polynomial + (Polynomial::variable({}) - Polynomial::variable(index)) * term->second;
    };
    Walk& walk = walks.emplace_back(Walk{id, loop, *view, views.boxOf(fn[id].operands[1])});
    shareIndex(walk.view.offset.origin);
    if (!walk.box) continue;
    for (analysis::Bound& bound : walk.box->bounds) shareIndex(bound.limit);
  }
  return walks;
}

/// Whether the later walk loads, in each trip, just what the earlier one did.
bool repeats(const Function& fn, const analysis::Nesting& nesting, const Walk& earlier, const Walk& later) {
  const Op& first = fn[earlier.load];
  const Op& second = fn[later.load];
  return nesting.regionOf(earlier.loop) == nesting.regionOf(later.loop) &&
         nesting.controlsOf(earlier.loop) == nesting.controlsOf(later.loop) &&
         fn.type(first.result()) == fn.type(second.result()) && !first.attr<bool>(0) && !second.attr<bool>(0) &&
         earlier.view.offset.strides == later.view.offset.strides && earlier.view.offset.unwrapped.empty() &&
         later.view.offset.unwrapped.empty() && earlier.box && later.box && earlier.box->bounds == later.box->bounds &&
         earlier.box->conditions == later.box->conditions;
}

class Keeper : public opt::Rewriter {
 public:
  Keeper(Function& function, const analysis::Nesting& nesting, const std::vector<Walk>& walks, int buffer, int slots)
      : Rewriter(function), nesting_(nesting), walks_(walks), buffer_(buffer), slots_(slots) {}

 private:
  void copyLastTiles(const Op& loop) {
    const Values bounds = current(Values(loop.operands.begin(), loop.operands.begin() + 3));
    const Value length =
        b.select(b.compare(Predicate::Lt, bounds[0], bounds[1]),
                 b.withConstant(Opcode::Sub, b.sub(bounds[1], bounds[0]), 1), b.constant(fn.type(bounds[0]), 0));
    const Value lastTrip = b.apply(Opcode::DivU, {length, bounds[2]});
    const Value skipped = b.withConstant(Opcode::Sub, b.withConstant(Opcode::MaxU, lastTrip, slots_ - 1), slots_ - 1);
    firstKept_ = b.add(bounds[0], b.mul(skipped, bounds[2]));
    if (b.ranges[bounds[0]].nonNegative()) firstKept_ = b.withConstant(Opcode::MaxS, firstKept_, 0);
    b.forLoop(firstKept_, bounds[1], bounds[2], {}, [&](Value index, const Values&) {
      b.ranges.declareIndex(index, bounds[0], bounds[1], bounds[2]);
      std::map<Value, Value> known{{fn[loop.regions[0]].args[0], index}};
      const Op& load = fn[walks_[0].load];
      const auto operand = [&](int which) {
        return recomputeInside(nesting_, walks_[0].loop, load.operands[which], known);
      };
      b.location = load.location;
      b.create(Opcode::CopyIn,
               {operand(0), operand(1), b.constant(fn.type(load.result()), 0), slotOf(index, bounds[2])}, {},
               {buffer_});
      return Values{};
    });
  }

  Value slotOf(Value index, Value step) {
    return b.resize(b.apply(Opcode::DivU, {b.sub(index, firstKept_), step}), Scalar::I32);
  }

  void rewrite(OpId id) override {
    if (id == walks_[0].loop) copyLastTiles(fn[id]);
    const auto walk = std::ranges::find(walks_, id, &Walk::load);
    if (walk == walks_.end()) return copy(id);
    const Op& op = fn[id];
    const Type& type = fn.type(op.result());
    const Op& loop = fn[walk->loop];
    const Value index = current(fn[loop.regions[0]].args[0]);
    const Values operands = current(op.operands);
    const Value mask =
        b.apply(Opcode::And, {operands[1], b.splat(b.compare(Predicate::Lt, index, firstKept_), type.shape)});
    const Value loaded = b.emit(Opcode::Load, type, {operands[0], mask, operands[2]}, op.attrs);
    const auto recall = [&] {
      const Value kept = b.emit(Opcode::Recall, type, {slotOf(index, current(loop.operands[2]))}, {buffer_});
      return Values{fn.constantBits(operands[2]) == 0U ? kept : b.select(operands[1], kept, operands[2])};
    };
    bind(op.results, b.ifElse(b.compare(Predicate::Ge, index, firstKept_), recall, [&] { return Values{loaded}; }));
  }

  const analysis::Nesting& nesting_;
  const std::vector<Walk>& walks_;
  int buffer_;
  int slots_;
  Value firstKept_;  ///< The loops' index at the first tile that is kept.
};

/// What a block can have while as many blocks fit as their threads allow.
int spareSharedBytes(const Schedule& schedule) {
  constexpr int kScratchBytes = 512;
  constexpr int kMostBlocks = 16;
  const Chip& chip = schedule.chip;
  const int blocks = std::min(chip.threadsPerMultiprocessor / schedule.threads(), kMostBlocks);
  return chip.sharedBytesBesideLoads / blocks - chip.sharedBytesReserved - kScratchBytes;
}

/// Whether the value can be computed for any trip, before the loop.
bool followsIndex(const Function& fn, const analysis::Nesting& nesting, OpId loop, Value value) {
  if (value == fn[fn[loop].regions[0]].args[0] || !nesting.isDefinedIn(loop, value)) return true;
  const Op* op = fn.definer(value);
  return op != nullptr && has(op->code, kPure) && op->regions.empty() && op->results.size() == 1 &&
         std::ranges::all_of(op->operands, [&](Value operand) { return followsIndex(fn, nesting, loop, operand); });
}

/// Null if nothing stands in the way of copying the walk's tiles ahead.
const char* obstacleTo(const Schedule& schedule, const analysis::Nesting& nesting, const Walk& walk,
                       const AccessPattern& pattern) {
  const Function& fn = schedule.fn;
  const Op& load = fn[walk.load];
  const int64_t bytes = fn.type(load.result()).size() * pattern.elementBytes();
  if (analysis::Aliases(fn).mayBeWritten(load.operands[0]) ||
      std::ranges::any_of(nesting.ops(), [&](OpId id) { return analysis::synchronises(fn[id]); }))
    return "it may change in between";
  if (fn.constantInt(fn[walk.loop].operands[2]).value_or(0) <= 0 ||
      !followsIndex(fn, nesting, walk.loop, load.operands[0]) ||
      !followsIndex(fn, nesting, walk.loop, load.operands[1]))
    return "its addresses do not simply follow a rising index";
  if (pattern.width() * pattern.elementBytes() != kVectorBytes || bytes < schedule.threads() * kVectorBytes)
    return "its threads do not load 16 bytes each";
  return bytes > spareSharedBytes(schedule) ? "a tile is too large" : nullptr;
}

void keepInSharedMemory(Schedule& schedule, const analysis::Nesting& nesting, std::vector<Walk> walks) {
  // A row that a smaller share would hold stays in the L1 cache anyway.
  constexpr int kLeastWorthKeeping = 32 << 10;
  if (!schedule.chip.hasAsynchronousCopies) return;
  Function& fn = schedule.fn;
  const Walk first = walks[0];
  std::erase_if(walks, [&](const Walk& walk) {
    return walk.load != first.load && (walk.loop == first.loop || !repeats(fn, nesting, first, walk));
  });
  const AccessPattern pattern(fn, analysis::Alignments(fn), fn[first.load]);
  const char* obstacle =
      walks.size() < 2 ? "its loops load different tiles" : obstacleTo(schedule, nesting, first, pattern);
  if (obstacle != nullptr)
    return schedule.remark(fn[first.load].location, strf("the row is not kept in shared memory: {}", obstacle));
  const Type& type = fn.type(fn[first.load].result());
  const Panels tile{type.shape, pattern.axis(), pattern.elementBytes()};
  const int slots = spareSharedBytes(schedule) / tile.bytes();
  if (!schedule.chooses(Transformation::Keep, slots * tile.bytes() >= kLeastWorthKeeping)) return;
  schedule.buffers.push_back({.panels = tile, .keptTiles = slots});
  schedule.remark(fn[first.load].location, strf("the row's last {} tiles are kept in shared memory", slots));
  crowdMultiprocessor(schedule, type);
  Keeper(fn, nesting, walks, static_cast<int>(schedule.buffers.size()) - 1, slots).run();
  opt::removeDeadCode(fn);
}

void evictAfterLastRead(Schedule& schedule, const Walk& last) {
  Function& fn = schedule.fn;
  for (const OpId id : fn[fn[last.loop].regions[0]].ops) {
    if (id != last.load && fn[id].code != Opcode::Store) continue;
    int64_t& eviction = fn[id].attrs.back();
    if (eviction == static_cast<int64_t>(Eviction::Normal)) eviction = static_cast<int64_t>(Eviction::First);
  }
  schedule.remark(fn[last.load].location, "the row's last read, and the output, leave the cache first");
}

}  // namespace

void keepRereadRows(Schedule& schedule) {
  if (schedule.consumerRegisters > 0) return;
  const analysis::Nesting nesting(schedule.fn);
  std::vector<Walk> toKeep;
  for (std::vector<Walk> walks = findWalks(schedule.fn, nesting); !walks.empty();) {
    const Walk first = walks[0];
    const auto end =
        std::stable_partition(walks.begin(), walks.end(), [&](const Walk& walk) { return walk.hasRowOf(first); });
    const std::vector<Walk> ofRow(walks.begin(), end);
    walks.erase(walks.begin(), end);
    if (ofRow.back().loop == first.loop) continue;
    if (schedule.options.allows(Transformation::Rereads)) evictAfterLastRead(schedule, ofRow.back());
    if (toKeep.empty()) toKeep = ofRow;
  }
  if (!toKeep.empty()) keepInSharedMemory(schedule, nesting, toKeep);
}

}  // namespace tilework::gpu
