// Pipelines a loop of products in the warps that compute them: on chips where a producer would waste its registers, and
// for loads that may run ahead only within their own loop. With n stages:
//
//   for s < n - 1: copy(trip s, slot s); commit
//   for i:         await(n - 2); copy(trip i + n - 1, the slot that trip i - 1 read); commit; use(slot i % n)
//
// The copies follow a second set of the loop's carried values, which runs n - 1 trips ahead. Where registers are short,
// the operands that all trips share are *resident*: copied once, and read again in each trip. Asynchronous products get
// a spare stage, so that the copies go to the slot of trip i - 2 while trip i - 1 is still in flight.
#include <algorithm>
#include <map>
#include <span>

#include "analysis/effects.h"
#include "gpu/access_layout.h"
#include "gpu/foresight.h"
#include "gpu/passes.h"
#include "gpu/run_ahead.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

constexpr int kLeastTileBytes = 256;
constexpr int kRegistersForFragments = 32;

class StagedLoads : public opt::Rewriter {
 public:
  StagedLoads(Schedule& schedule, const ProductChooser& choose, int mostStages)
      : Rewriter(schedule.fn),
        schedule_(schedule),
        choose_(choose),
        mostStages_(mostStages),
        nesting_(fn),
        aliases_(fn),
        alignments_(fn) {}

  /// Whether all that a producer would load for the loops with products can be staged, by asynchronous copies.
  bool matchesProducer() const {
    const RunAhead producer(fn, nesting_, aliases_);
    return std::ranges::all_of(nesting_.ops(), [&](OpId id) {
      const OpId loop = producer.loopAround(id);
      if (!loop) return true;
      if (fn[id].code == Opcode::Dot) return fn[loop].code == Opcode::For && isInnermostProductLoop(loop);
      if (!isWorthStaging(id) || !isInnermostProductLoop(loop)) return true;
      const AccessPattern pattern(fn, alignments_, fn[id]);
      return nesting_.parentOf(id) == loop && pattern.width() * pattern.elementBytes() >= kLeastCopyBytes;
    });
  }

  /// Whether a product's operand can be staged, and a producer could not load it. If so, a remark says why.
  bool reachesBeyondProducer() const {
    const RunAhead producer(fn, nesting_, aliases_);
    const auto found = std::ranges::find_if(nesting_.ops(), [&](OpId load) {
      const OpId loop = nesting_.parentOf(load);
      if (!isWorthStaging(load) || !loop || fn[loop].code != Opcode::For || !isInnermostProductLoop(loop) ||
          producer.obstacleTo(load) == nullptr)
        return false;
      Foresight foresight(fn, nesting_, loop, [&](OpId index) { return mayRunAhead(loop, index); });
      return obstacleTo(loop, load, foresight) == nullptr && analysis::feedsFactor(fn, nesting_, load);
    });
    if (found == nesting_.ops().end()) return false;
    schedule_.remark(fn[*found].location, strf("no producer, and so no TMA: {}", producer.obstacleTo(*found)));
    return true;
  }

 private:
  struct Plan {
    OpId loop;
    std::vector<OpId> loads;
    std::vector<OpId> residents;  ///< Loads before the loop.
    std::vector<size_t> carried;  ///< Those of the loop's carried values that can run ahead.
    bool readsIndices = false;
    int stages = 0;
    int tripsAhead = 0;
    int firstBuffer = 0;
  };

  std::span<const OpId> opsIn(OpId loop) const {
    return std::span(nesting_.ops()).subspan(nesting_.position(loop) + 1, nesting_.end(loop) - nesting_.position(loop));
  }

  bool mayRunAhead(OpId loop, OpId load) const {
    return nesting_.parentOf(load) == loop && std::ranges::none_of(opsIn(loop), [&](OpId id) {
             return analysis::synchronises(fn[id]) ||
                    (has(fn[id].code, kWrites) && aliases_.mayOverlap(fn[id].operands[0], fn[load].operands[0]));
           });
  }

  Panels panelsOf(OpId load) const {
    const AccessPattern pattern(fn, alignments_, fn[load]);
    return {fn.shape(fn[load].result()), pattern.axis(), pattern.elementBytes()};
  }

  bool isWorthStaging(OpId id) const {
    return fn[id].code == Opcode::Load && fn.type(fn[id].result()).isTile() && panelsOf(id).bytes() >= kLeastTileBytes;
  }

  bool isInnermostProductLoop(OpId id) const {
    const auto holds = [&](auto test) {
      return std::ranges::any_of(opsIn(id), [&](OpId inner) { return test(fn[inner]); });
    };
    return analysis::isLoop(fn[id]) && !holds(analysis::isLoop) &&
           holds([](const Op& op) { return op.code == Opcode::Dot; });
  }

  const char* obstacleTo(OpId loop, OpId load, Foresight& foresight) const {
    const Op& op = fn[load];
    if (!mayRunAhead(loop, load)) return "it must follow a store or an atomic";
    if (!std::ranges::all_of(op.operands, [&](Value operand) { return foresight.foresees(operand); }))
      return "it depends on a product, a reduction or written memory";
    return nullptr;
  }

  const char* howCopied(const Op& load) const {
    const AccessPattern pattern(fn, alignments_, load);
    if (fn.constantBits(load.operands[2]) != 0U) return "without cp.async: it fills with something other than zero";
    const bool isAligned = pattern.width() * pattern.elementBytes() >= kLeastCopyBytes;
    return isAligned ? "with cp.async" : "without cp.async: its rows are not aligned to 16 bytes";
  }

  Plan planFor(OpId id) {
    const Op& loop = fn[id];
    if (!isInnermostProductLoop(id)) return {};
    if (loop.code == Opcode::While) {
      for (const OpId inner : opsIn(id)) {
        if (fn[inner].code == Opcode::Load && fn.type(fn[inner].result()).isTile())
          schedule_.remark(fn[inner].location, "load not pipelined: its loop has a `break`, or is a `while`");
      }
      return {};
    }
    Plan plan{id};
    Foresight foresight(fn, nesting_, id, [&](OpId load) { return mayRunAhead(id, load); });
    Values inputs;
    for (const OpId inner : fn[loop.regions[0]].ops) {
      const Op& op = fn[inner];
      if (!isWorthStaging(inner)) continue;
      if (const char* obstacle = obstacleTo(id, inner, foresight)) {
        schedule_.remark(op.location, strf("load not pipelined: {}", obstacle));
        continue;
      }
      plan.loads.push_back(inner);
      inputs.insert(inputs.end(), op.operands.begin(), op.operands.end());
    }
    // Indices stay ordinary loads.
    std::erase_if(plan.loads,
                  [&](OpId load) { return nesting_.dependsOn(inputs, [&](OpId input) { return input == load; }); });
    const Values& yields = fn[loop.regions[0]].yields;
    for (size_t i = 0; i < yields.size(); ++i) {
      if (foresight.foresees(yields[i])) plan.carried.push_back(i);
    }
    plan.readsIndices = nesting_.dependsOn(
        inputs, [&](OpId input) { return fn[input].code == Opcode::Load && nesting_.contains(id, input); });
    chooseStages(plan);
    return plan;
  }

  /// The load before the loop that a product's operand is, or is the transpose of, if it can be made again.
  OpId steadyLoad(OpId loop, Value operand) const {
    if (const Op* transpose = fn.definer(operand, Opcode::Transpose)) operand = transpose->operands[0];
    const Op* load = fn.definer(operand, Opcode::Load);
    const bool isSteady = load != nullptr && !nesting_.isDefinedIn(loop, operand) && !analysis::synchronises(*load) &&
                          !aliases_.mayBeWritten(load->operands[0]) && !synchronises_;
    return isSteady && panelsOf(fn.definerId(operand)).bytes() >= kLeastTileBytes ? fn.definerId(operand) : OpId{};
  }

  /// Gives the bytes that they take.
  int chooseResidents(Plan& plan, int stageBytes) const {
    int bytes = 0;
    for (const OpId id : opsIn(plan.loop)) {
      for (size_t side = 0; fn[id].code == Opcode::Dot && side < 2; ++side) {
        const OpId load = steadyLoad(plan.loop, fn[id].operands[side]);
        if (!load || std::ranges::count(plan.residents, load) > 0) continue;
        plan.residents.push_back(load);
        bytes += panelsOf(load).bytes();
      }
    }
    const Chip& chip = schedule_.chip;
    const int registers = schedule_.consumerRegisters + kRegistersForFragments + bytes / 4 / schedule_.threads();
    // A smaller `mostStages_` means that memory has already run out.
    if (registers > chip.registersPerThread && mostStages_ > 2 && bytes + 2 * stageBytes <= chip.sharedBytesPerBlock)
      return bytes;
    plan.residents.clear();
    return 0;
  }

  void chooseStages(Plan& plan) {
    int bytes = 0;
    for (const OpId load : plan.loads) bytes += Buffer{panelsOf(load)}.slotBytes();
    const int wanted = fn[plan.loop].attr(0) > 0 ? fn[plan.loop].attr(0) : schedule_.options.numStages;
    if (bytes == 0 || (wanted < 2 && !schedule_.chip.hasProducers)) return;
    // Residents take the place of a stage, so that as many blocks fit as the config was meant for.
    const int residentBytes = chooseResidents(plan, bytes);
    const bool wantsSpare = std::ranges::any_of(opsIn(plan.loop), [&](OpId id) {
      return fn[id].code == Opcode::Dot && choose_(fn, fn[id], schedule_.roles[0].team).isLarge() &&
             nesting_.isYielded(fn[id].result());
    });
    plan.stages = std::min({std::max(residentBytes > 0 ? wanted - 1 : wanted, 2) + (wantsSpare ? 1 : 0), mostStages_,
                            (schedule_.chip.sharedBytesPerBlock - residentBytes) / bytes});
    const bool hasSpare = wantsSpare && plan.stages > 2;
    plan.tripsAhead = plan.stages - (hasSpare ? 2 : 1);
    if (plan.stages < 2) return schedule_.remark({}, "not pipelined: two stages do not fit in shared memory");
    if (plan.stages != wanted) schedule_.remark({}, strf("uses {} stages instead of {}", plan.stages, wanted));
    plan.firstBuffer = static_cast<int>(schedule_.buffers.size());
    for (const OpId load : plan.loads) {
      schedule_.buffers.push_back({.panels = panelsOf(load), .stages = plan.stages, .hasSpareStage = hasSpare});
      schedule_.remark(fn[load].location, strf("load pipelined {}", howCopied(fn[load])));
    }
    for (const OpId load : plan.residents) {
      schedule_.buffers.push_back({.panels = panelsOf(load), .stages = 1});
      schedule_.remark(fn[load].location, "kept in shared memory and read in each trip, to save registers");
    }
  }

  /// `ahead` is whether the trip exists, its index, and the plan's carried values. Gives the same for the next trip.
  Values copyAhead(const Plan& plan, const Values& ahead, Value slot) {
    const Op& loop = fn[plan.loop];
    const Region& body = fn[loop.regions[0]];
    const Value exists = ahead[0];
    const Values carried(ahead.begin() + 2, ahead.end());
    const auto copyAll = [&] {
      std::map<Value, Value> known{{body.args[0], ahead[1]}};
      for (size_t i = 0; i < carried.size(); ++i) known[body.args[1 + plan.carried[i]]] = carried[i];
      const auto early = [&](Value old) { return recomputeInside(nesting_, plan.loop, old, known); };
      for (size_t i = 0; i < plan.loads.size(); ++i) {
        const Op& load = fn[plan.loads[i]];
        b.location = load.location;
        Values operands;
        for (const Value operand : load.operands) operands.push_back(early(operand));
        if (!plan.readsIndices)
          operands[1] = b.apply(Opcode::And, {operands[1], b.splat(exists, fn.shape(operands[1]))});
        operands.push_back(slot);
        b.create(Opcode::CopyIn, operands, {}, {plan.firstBuffer + static_cast<int>(i)});
      }
      Values next;
      for (const size_t index : plan.carried) {
        // A value that no copy needs may follow from a load that must not be made.
        const bool isSafe = plan.readsIndices || Foresight(fn, nesting_, plan.loop).foresees(body.yields[index]);
        next.push_back(isSafe ? early(body.yields[index]) : carried[next.size()]);
      }
      return next;
    };
    // A mask costs less than a branch, but would not hold back the loads of indices.
    Values next = plan.readsIndices ? b.ifElse(exists, copyAll, [&] { return Values(carried); }) : copyAll();
    b.create(Opcode::CommitCopies, {});
    const Value step = current(loop.operands[2]);
    const Value continues = hasTripAfter(b, current(loop.operands), ahead[1]);
    next.insert(next.begin(), {b.apply(Opcode::And, {exists, continues}), b.add(ahead[1], step)});
    return next;
  }

  void multiplyWithResidents(const Op& dot) {
    Values operands = current(dot.operands);
    for (size_t side = 0; side < 2; ++side) {
      const Op* transpose = fn.definer(dot.operands[side], Opcode::Transpose);
      const Value tile = transpose != nullptr ? transpose->operands[0] : dot.operands[side];
      const auto resident = residents_.find(fn.definerId(tile));
      if (resident == residents_.end()) continue;
      operands[side] = b.emit(Opcode::SharedLoad, fn.type(tile), {b.i32(0)}, {resident->second});
      if (transpose != nullptr)
        operands[side] = b.emit(Opcode::Transpose, fn.type(dot.operands[side]), {operands[side]}, transpose->attrs);
    }
    bind(dot.result(), b.emit(Opcode::Dot, fn.type(dot.result()), operands, dot.attrs));
  }

  void rewrite(OpId id) override {
    if (fn[id].code == Opcode::Dot && !residents_.empty()) return multiplyWithResidents(fn[id]);
    if (const auto staged = staged_.find(id); staged != staged_.end()) {
      const auto [buffer, slot] = staged->second;
      return bind(fn[id].result(), b.emit(Opcode::SharedLoad, fn.type(fn[id].result()), {slot}, {buffer}));
    }
    const Plan plan = planFor(id);
    if (plan.stages < 2) return copy(id);
    const Op& loop = fn[id];
    const Values operands = current(loop.operands);
    Values ahead{hasFirstTrip(b, operands), operands[0]};
    for (const size_t index : plan.carried) ahead.push_back(operands[3 + index]);
    const Values slots{b.i32(0), b.i32(plan.tripsAhead)};
    const Value one = b.i32(1);
    const auto after = [&](Value slot) {
      return b.select(b.compare(Predicate::Eq, slot, b.i32(plan.stages - 1)), b.i32(0), b.add(slot, one));
    };
    // Others may still be reading what shares the buffers' memory, or writing what is to be copied.
    b.create(Opcode::AwaitCopies, {}, {}, {0});
    for (const OpId load : plan.residents) {
      const int buffer = plan.firstBuffer + static_cast<int>(plan.loads.size() + residents_.size());
      Values sources = current(fn[load].operands);
      sources.push_back(b.i32(0));
      fn[b.create(Opcode::CopyIn, sources, {}, {buffer})].location = fn[load].location;
      residents_[load] = buffer;
    }
    ahead = b.forLoop(slots[0], slots[1], one, ahead,
                      [&](Value slot, const Values& state) { return copyAhead(plan, state, slot); });

    Values initial(operands.begin() + 3, operands.end());
    initial.insert(initial.end(), slots.begin(), slots.end());
    initial.insert(initial.end(), ahead.begin(), ahead.end());
    const auto trip = [&](Value index, Values carried) {
      b.ranges.declareIndex(index, operands[0], operands[1], operands[2]);
      const auto added = carried.begin() + std::ssize(loop.results);
      const Value read = added[0];
      const Value filled = added[1];
      b.create(Opcode::AwaitCopies, {}, {}, {plan.tripsAhead - 1});
      const Values later = copyAhead(plan, {added + 2, carried.end()}, filled);
      for (size_t i = 0; i < plan.loads.size(); ++i)
        staged_[plan.loads[i]] = {plan.firstBuffer + static_cast<int>(i), read};
      carried.insert(carried.begin(), index);
      Values next = rewriteRegion(loop.regions[0], carried);
      next.insert(next.end(), {after(read), plan.tripsAhead == plan.stages - 1 ? read : after(filled)});
      next.insert(next.end(), later.begin(), later.end());
      return next;
    };
    bind(loop.results, b.forLoop(operands[0], operands[1], operands[2], initial, trip, loop.attr(0)));
    residents_.clear();
    b.location = loop.location;
    b.create(Opcode::AwaitCopies, {}, {}, {0});
  }

  Schedule& schedule_;
  const ProductChooser& choose_;
  int mostStages_;
  analysis::Nesting nesting_;
  analysis::Aliases aliases_;
  analysis::Alignments alignments_;
  std::map<OpId, std::pair<int, Value>> staged_;  ///< A load's buffer and slot.
  std::map<OpId, int> residents_;                 ///< The buffers of the current loop's.
  bool synchronises_ = std::ranges::any_of(nesting_.ops(), [&](OpId id) { return analysis::synchronises(fn[id]); });
};

}  // namespace

bool choosesProducer(Schedule& schedule, const ProductChooser& choose) {
  if (!schedule.chip.hasProducers || schedule.consumerRegisters == 0) return false;
  if (!schedule.options.allows(Transformation::Producer)) return false;
  const StagedLoads stages(schedule, choose, 0);
  // A producer serves asynchronous products. A warp that multiplies for itself needs the registers more.
  bool isForWarps = true;
  walk(schedule.fn, Function::bodyId(), [&](OpId id) {
    const Op& op = schedule.fn[id];
    isForWarps &= op.code != Opcode::Dot || choose(schedule.fn, op, schedule.roles[0].team).unit == Product::Warp;
  });
  if (!schedule.options.overrides.forces(Transformation::Producer) && stages.reachesBeyondProducer()) return false;
  return schedule.chooses(Transformation::Producer, !isForWarps || !stages.matchesProducer());
}

void stageLoads(Schedule& schedule, const ProductChooser& choose, int mostStages) {
  if (schedule.consumerRegisters == 0 || !schedule.chip.hasAsynchronousCopies) return;
  StagedLoads(schedule, choose, mostStages).run();
  opt::removeDeadCode(schedule.fn);
}

}  // namespace tilework::gpu
