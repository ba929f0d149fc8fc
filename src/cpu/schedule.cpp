#include "cpu/schedule.h"

#include <algorithm>
#include <map>
#include <set>

#include "cpu/tasks.h"

namespace tilework::cpu {
namespace {

using namespace ir;
using Kind = Step::Kind;

/// What running something reads.
struct Reads {
  /// Results of tasks, and regions' arguments. True if each element is only read for the same element of the reader.
  std::map<Value, bool> inStep;
  std::vector<const Op*> accesses;
  int arithmetic = 0;

  void add(Value value, bool aligned) { inStep.try_emplace(value, true).first->second &= aligned; }
  void add(const Reads& more) {
    for (const auto& [value, aligned] : more.inStep) add(value, aligned);
    accesses.insert(accesses.end(), more.accesses.begin(), more.accesses.end());
    arithmetic += more.arithmetic;
  }
  void note(const Op& op) {
    if (analysis::accessedPointer(op)) accesses.push_back(&op);
    if (op.code == Opcode::Scan || (op.code >= Opcode::Sqrt && op.code <= Opcode::Erf))
      arithmetic += kArithmeticOfMaths;
    if (op.code == Opcode::Sin || op.code == Opcode::Cos) arithmetic += 3 * kArithmeticOfMaths;
    if (op.code == Opcode::Reduce || (op.code >= Opcode::FAdd && op.code <= Opcode::FMax)) ++arithmetic;
  }
};

struct Draft {
  Step step;
  Reads reads;
};

class Scheduler {
 public:
  explicit Scheduler(const Function& fn) : fn_(fn), aliases_(fn), tasks_(chooseTasks(fn, aliases_)) {}

  Schedule run() {
    region(Function::bodyId(), false);
    return std::move(schedule_);
  }

 private:
  using Seen = std::set<std::pair<Value, bool>>;

  void trace(Value value, bool aligned, Reads& reads, Seen& seen) const {
    if (!seen.emplace(value, aligned).second) return;
    const OpId id = fn_.definerId(value);
    if (!id || tasks_.get(id)) return reads.add(value, aligned);
    const Op& op = fn_[id];
    reads.note(op);
    const bool keepsPlaces = has(op.code, kElementwise) || op.code == Opcode::Load;
    for (const Value operand : op.operands) trace(operand, aligned && keepsPlaces, reads, seen);
  }

  Reads readsOf(const Values& values, bool aligned) const {
    Reads reads;
    Seen seen;
    for (const Value value : values) trace(value, aligned, reads, seen);
    return reads;
  }

  Draft draftOf(OpId id, Kind kind) {
    const Op& op = fn_[id];
    const bool flips = op.code == Opcode::Scan && op.attr(1) != 0;
    Draft draft{{kind, {id}}, readsOf(op.operands, kind == Kind::Nest && !flips)};
    draft.reads.note(op);
    if (kind == Kind::Control) {
      if (op.code != Opcode::If) passesStraightIn(op, draft.reads, op.operands.size() - op.results.size());
      for (const RegionId inner : op.regions) {
        const bool isTest = op.code == Opcode::While && inner == op.regions[0];
        for (const Value outer : region(inner, isTest)) draft.reads.add(outer, false);
      }
    } else if (kind == Kind::Dot) {
      passesStraightIn(op, draft.reads, 2);
    } else if (!op.regions.empty()) {
      forEachUse(fn_, id, [&](Value used) {
        if (!fn_.type(used).isTile()) draft.reads.add(used, false);
      });
    }
    return draft;
  }

  /// The operands from `first` on become the results, in place if nothing else in the op reads them.
  void passesStraightIn(const Op& op, Reads& reads, size_t first) const {
    reads = {};
    for (size_t i = 0; i < op.operands.size(); ++i) {
      const OpId definer = fn_.definerId(op.operands[i]);
      reads.add(readsOf({op.operands[i]}, i >= first && (!definer || tasks_.get(definer))));
    }
  }

  bool conflict(const Op& a, const Op& b) const {
    return (has(a.code, kWrites) || has(b.code, kWrites)) && aliases_.mayOverlap(a.operands[0], b.operands[0]);
  }

  /// Whether `next` has to wait until the nest has finished. With `inside`, it would run as a part of the nest.
  bool dependsOn(const Draft& nest, const Draft& next, bool inside) const {
    for (const auto& [value, aligned] : next.reads.inStep) {
      const OpId definer = fn_.definerId(value);
      if (std::find(nest.step.ops.begin(), nest.step.ops.end(), definer) == nest.step.ops.end()) continue;
      if (!inside || !aligned || !fn_[definer].regions.empty()) return true;
    }
    for (const Op* earlier : nest.reads.accesses) {
      for (const Op* later : next.reads.accesses) {
        if (conflict(*earlier, *later)) return true;
      }
    }
    return false;
  }

  /// Whether the op keeps its place among all others.
  static bool isOrdered(const Op& op) {
    return has(op.code, kEffect) || analysis::synchronises(op) || (has(op.code, kReads) && has(op.code, kWrites));
  }

  bool canJoin(const Draft& nest, const Draft& next) const {
    const Op& first = fn_[nest.step.ops[0]];
    const Op& op = fn_[next.step.ops[0]];
    return next.step.kind == Kind::Nest && fn_.shape(first.operands[0]) == fn_.shape(op.operands[0]) &&
           !dependsOn(nest, next, true);
  }

  void place(Draft next, std::vector<Draft>& drafts) const {
    const bool afterOpenNest = !drafts.empty() && drafts.back().step.kind == Kind::Nest &&
                               !isOrdered(fn_[drafts.back().step.ops[0]]) && !isOrdered(fn_[next.step.ops[0]]);
    if (afterOpenNest && canJoin(drafts.back(), next)) {
      Draft& nest = drafts.back();
      nest.step.ops.push_back(next.step.ops[0]);
      nest.reads.add(next.reads);

      return;
    }
    // Scalars go ahead of the nest, which leaves it open to more tasks.
    const bool overtakes = afterOpenNest && next.step.kind == Kind::Scalar && !dependsOn(drafts.back(), next, false);
    drafts.insert(drafts.end() - (overtakes ? 1 : 0), std::move(next));
  }

  /// The tiles that a result could overwrite, the best first.
  Values predecessorsOf(const Op& op, size_t result, Kind kind) const {
    if (kind == Kind::Dot) return {op.operands[2]};
    if (op.code == Opcode::For || op.code == Opcode::While) {
      return {op.operands[op.operands.size() - op.results.size() + result]};
    }
    Values sources;
    if (kind != Kind::Nest || !has(op.code, kElementwise)) return sources;
    for (const auto& [value, aligned] : readsOf(op.operands, true).inStep) {
      sources.insert(fn_.definerId(value) ? sources.end() : sources.begin(), value);
    }
    return sources;
  }

  void chooseReplacements(const Draft& draft) {
    const Step& step = draft.step;
    std::set<Value> available(step.dying.begin(), step.dying.end());
    for (const OpId id : step.ops) {
      const Op& op = fn_[id];
      for (size_t i = 0; i < op.results.size(); ++i) {
        const Type& type = fn_.type(op.results[i]);
        if (step.kind == Kind::Nest && !schedule_.outlivesStep.get(op.results[i])) continue;
        for (const Value old : predecessorsOf(op, i, step.kind)) {
          const bool fits = available.contains(old) && draft.reads.inStep.at(old) && schedule_.outlivesStep.get(old) &&
                            fn_.shape(old) == type.shape && bytesOf(fn_.element(old)) == bytesOf(type.element);
          if (!fits) continue;
          schedule_.replaces[op.results[i]] = old;
          available.erase(old);
          break;
        }
      }
    }
  }

  /// Gives the outer values that the region reads. The arguments of a loop's test live on after it.
  Values region(RegionId id, bool isTest) {
    const Region& region = fn_[id];
    std::vector<Draft> drafts;
    for (const OpId op : region.ops) {
      if (const auto kind = tasks_.get(op)) place(draftOf(op, *kind), drafts);
    }
    drafts.push_back({{Kind::Yield}, readsOf(region.yields, false)});

    std::map<Value, size_t> lastStep;
    std::set<Value> outer;
    for (const Value argument : isTest ? Values{} : region.args) lastStep[argument] = drafts.size() - 1;
    for (size_t i = 0; i < drafts.size(); ++i) {
      for (const auto& [value, aligned] : drafts[i].reads.inStep) {
        const std::vector<OpId>& own = drafts[i].step.ops;
        if (std::find(own.begin(), own.end(), fn_.definerId(value)) != own.end()) continue;
        schedule_.outlivesStep[value] = true;
        if (lastStep.contains(value)) {
          lastStep[value] = i;
        } else {
          outer.insert(value);
        }
      }
      for (const OpId op : drafts[i].step.ops) {
        for (const Value result : fn_[op].results) lastStep[result] = i;
      }
    }
    for (const auto& [value, step] : lastStep) {
      if (fn_.type(value).isTile()) drafts[step].step.dying.push_back(value);
    }
    for (Draft& draft : drafts) {
      chooseReplacements(draft);
      draft.step.accesses = draft.reads.accesses;
      draft.step.arithmetic = draft.reads.arithmetic;
      schedule_.steps[id].push_back(std::move(draft.step));
    }
    return {outer.begin(), outer.end()};
  }

  const Function& fn_;
  analysis::Aliases aliases_;
  Tasks tasks_;
  Schedule schedule_;
};

}  // namespace

Schedule scheduleOf(const Function& fn) { return Scheduler(fn).run(); }

}  // namespace tilework::cpu
