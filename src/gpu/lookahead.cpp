// A warp has no loads in flight while it computes or waits at a barrier, unless they were started a trip early:
//
//   for i: use(load(p[i]))     becomes     x = load(p[0]);  for i: next = load(p[i + 1]); use(x); x = next
#include <algorithm>
#include <map>

#include "analysis/effects.h"
#include "analysis/nesting.h"
#include "gpu/access_layout.h"
#include "gpu/foresight.h"
#include "gpu/passes.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

class Lookahead : public opt::Rewriter {
 public:
  explicit Lookahead(Schedule& schedule)
      : Rewriter(schedule.fn), schedule_(schedule), nesting_(fn), aliases_(fn), alignments_(fn) {}

 private:
  using Known = std::map<Value, Value>;

  /// Says why only of a loop that loads tiles, in a launch that would gain.
  std::vector<OpId> refuse(const Op& loop, const char* reason) {
    const auto loadsTile = [&](OpId id) { return fn[id].code == Opcode::Load && fn.type(fn[id].result()).isTile(); };
    const bool wouldGain =
        schedule_.options.hints.hasFewPrograms || schedule_.options.overrides.forces(Transformation::Lookahead);
    if (wouldGain && std::ranges::any_of(fn[loop.regions[0]].ops, loadsTile))
      schedule_.remark(loop.location, strf("the loop's loads do not start early: {}", reason));
    return {};
  }

  std::vector<OpId> loadsToAdvance(OpId id) {
    constexpr int kMostRegisters = 32;
    const Op& loop = fn[id];
    if (loop.code != Opcode::For || loop.attr(0) == kShortLoop) return {};
    std::vector<OpId> loads;
    int64_t bytes = 0;
    bool waitsAnyway = false;
    const bool multiplies = schedule_.consumerRegisters > 0;
    Foresight foresight(fn, nesting_, id);
    for (int at = nesting_.position(id) + 1; at <= nesting_.end(id); ++at) {
      const OpId inner = nesting_.ops()[at];
      const Op& op = fn[inner];
      if (analysis::isLoop(op)) return {};
      if (analysis::synchronises(op)) return refuse(loop, "it holds a barrier, a volatile load or an ordered atomic");

      if (op.code != Opcode::Load || nesting_.parentOf(inner) != id) continue;
      if (aliases_.mayBeWritten(op.operands[0])) {
        waitsAnyway = true;
        continue;
      }
      if (!std::ranges::all_of(op.operands, [&](Value operand) { return foresight.foresees(operand); })) continue;
      loads.push_back(inner);
      const AccessPattern pattern(fn, alignments_, op);
      // Beside products it matters that an element which is loaded alone takes a whole register.
      const bool isLoose = multiplies && pattern.width() * pattern.elementBytes() < 4;
      bytes += fn.type(op.result()).size() * (isLoose ? 4 : pattern.elementBytes());
    }
    const int spare = multiplies ? schedule_.chip.registersPerThread - kMostRegisters - schedule_.consumerRegisters : 0;
    const bool fits = bytes <= 4 * std::max(kMostRegisters, spare) * schedule_.roles[0].team.threads();
    // On a full device the registers are better spent on more warps. Beside a load that must stay, a trip that would
    // wait for memory once waits twice.
    const bool pays = multiplies || (schedule_.options.hints.hasFewPrograms && !waitsAnyway);
    if (loads.empty())
      return refuse(loop,
                    waitsAnyway ? "the kernel may write what it loads" : "its addresses depend on the trip's work");
    if (!fits) return refuse(loop, "its tiles need too many registers");
    return schedule_.chooses(Transformation::Lookahead, pays) ? loads : std::vector<OpId>{};
  }

  Values startLoads(OpId loop, const std::vector<OpId>& loads, Known known, Value runs) {
    Values tiles;
    for (const OpId id : loads) {
      Values operands;
      for (const Value operand : fn[id].operands) operands.push_back(recomputeInside(nesting_, loop, operand, known));
      operands[1] = b.apply(Opcode::And, {operands[1], b.splat(runs, fn.shape(operands[1]))});
      b.location = fn[id].location;
      tiles.push_back(b.emit(Opcode::Load, fn.type(fn[id].result()), operands, fn[id].attrs));
    }
    return tiles;
  }

  void rewrite(OpId id) override {
    if (isAdvanced_.get(id)) return;
    const std::vector<OpId> loads = loadsToAdvance(id);
    if (loads.empty()) return copy(id);
    const Op& loop = fn[id];
    const Region& body = fn[loop.regions[0]];
    const Values operands = current(loop.operands);
    const auto knownFrom = [&](Value index, const Values& carried) {
      Known known{{body.args[0], index}};
      for (size_t i = 1; i < body.args.size(); ++i) known[body.args[i]] = carried[i - 1];
      return known;
    };
    Values initial(operands.begin() + 3, operands.end());
    const Value runs = hasFirstTrip(b, operands);
    std::ranges::copy(startLoads(id, loads, knownFrom(operands[0], initial), runs), std::back_inserter(initial));

    const auto trip = [&](Value index, Values carried) {
      b.ranges.declareIndex(index, operands[0], operands[1], operands[2]);
      Known now = knownFrom(index, carried);
      Values next = carried;
      for (size_t i = 0; i < body.yields.size(); ++i) {
        if (Foresight(fn, nesting_, id).foresees(body.yields[i]))
          next[i] = recomputeInside(nesting_, id, body.yields[i], now);
      }
      const Value continues = hasTripAfter(b, operands, index);
      const Values started = startLoads(id, loads, knownFrom(b.add(index, operands[2]), next), continues);
      for (size_t i = 0; i < loads.size(); ++i) {
        isAdvanced_[loads[i]] = true;
        bind(fn[loads[i]].result(), carried[body.yields.size() + i]);
      }
      carried.insert(carried.begin(), index);
      next = rewriteRegion(loop.regions[0], carried);
      next.insert(next.end(), started.begin(), started.end());
      return next;
    };
    bind(loop.results, b.forLoop(operands[0], operands[1], operands[2], initial, trip, loop.attr(0)));
    schedule_.remark(loop.location, "loads start one trip ahead");
  }

  Schedule& schedule_;
  analysis::Nesting nesting_;
  analysis::Aliases aliases_;
  analysis::Alignments alignments_;
  Table<OpId, bool> isAdvanced_;
};

}  // namespace

void loadAhead(Schedule& schedule) {
  const bool hasProducer = schedule.consumerRegisters > 0 && schedule.chip.hasProducers &&
                           std::ranges::none_of(schedule.buffers, &Buffer::stages);
  if (hasProducer || !schedule.options.allows(Transformation::Lookahead)) return;
  Lookahead(schedule).run();
  opt::removeDeadCode(schedule.fn);
}

}  // namespace tilework::gpu
