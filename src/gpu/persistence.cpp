// A persistent block runs many programs in turn, so the producer loads for the next while the consumer finishes this
// one.
#include <algorithm>
#include <array>

#include "analysis/effects.h"
#include "analysis/nesting.h"
#include "gpu/passes.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

class ProgramLoop : public opt::Rewriter {
 public:
  ProgramLoop(Function& function, int usedAxes, bool pairs) : Rewriter(function), usedAxes_(usedAxes), pairs_(pairs) {}

 private:
  void rewriteBody(RegionId old) override {
    for (int axis = 0; axis < 3; ++axis) grid_[axis] = fn.addParameter({strf("grid{}", axis), 1, true}, Scalar::I32);
    const Value programs = b.mul(b.mul(grid_[0], grid_[1]), grid_[2]);
    const Value block = b.emit(Opcode::ProgramId, Scalar::I32, {}, {0});
    const Value blocks = b.emit(Opcode::NumPrograms, Scalar::I32, {}, {0});
    const auto runProgram = [&](Value number, const Values&) {
      setIds(number);
      return rewriteRegion(old, {});
    };
    if (!pairs_) {
      b.forLoop(block, programs, blocks, {}, runProgram, kProgramLoop);
      return;
    }
    // Pairs would leave blocks idle in a small grid.
    const Value isLarge = b.compare(Predicate::GeU, programs, b.add(blocks, blocks));
    const Value share = b.select(isLarge, b.i32(2), b.i32(1));
    const auto runShare = [&](Value first, const Values&) {
      const Value last = b.apply(Opcode::MinU, {b.add(first, share), programs});
      return b.forLoop(first, last, b.i32(1), {}, runProgram, kProgramLoop);
    };
    b.forLoop(b.mul(block, share), programs, b.mul(blocks, share), {}, runShare, kProgramLoop);
  }

  void setIds(Value number) {
    for (int axis = 0; axis < usedAxes_; ++axis) {
      ids_[axis] = b.apply(Opcode::RemU, {number, grid_[axis]});
      number = b.apply(Opcode::DivU, {number, grid_[axis]});
    }
    if (!pairs_) return;
    // Last, first, last but one, second...: if length follows the id, neighbours in this order add up to the same.
    const Value rank = b.withConstant(Opcode::ShrU, ids_[0], 1);
    const Value isOdd = b.cast(Opcode::Trunc, ids_[0], Scalar::I1);
    ids_[0] = b.select(isOdd, rank, b.sub(b.withConstant(Opcode::Sub, grid_[0], 1), rank));
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (op.code != Opcode::ProgramId && op.code != Opcode::NumPrograms) return copy(id);
    bind(op.result(), (op.code == Opcode::ProgramId ? ids_ : grid_)[op.attr(0)]);
  }

  int usedAxes_;
  bool pairs_;
  std::array<Value, 3> grid_;
  std::array<Value, 3> ids_;
};

bool mayWaitForOthers(const Function& fn, const analysis::Nesting& nesting) {
  return std::ranges::any_of(nesting.ops(), [&](OpId id) {
    if (!analysis::synchronises(fn[id]) && fn[id].code != Opcode::Atomic && fn[id].code != Opcode::AtomicCas)
      return false;
    while (id && fn[id].code != Opcode::While) id = nesting.parentOf(id);
    return static_cast<bool>(id);
  });
}

/// The values that decide how many products a program computes.
Values lengthOfPrograms(const Function& fn, const analysis::Nesting& nesting) {
  Values controls;
  for (const OpId id : nesting.ops()) {
    if (fn[id].code != Opcode::Dot) continue;
    for (OpId outer = nesting.parentOf(id); outer; outer = nesting.parentOf(outer)) {
      std::ranges::copy(nesting.controlsOf(outer), std::back_inserter(controls));
    }
  }
  return controls;
}

}  // namespace

void makePersistent(Schedule& schedule) {
  Function& fn = schedule.fn;
  const analysis::Nesting nesting(fn);
  if (!schedule.options.allows(Transformation::Persistence) || schedule.consumerRegisters == 0) return;
  if (mayWaitForOthers(fn, nesting)) return schedule.remark({}, "not persistent: programs may wait for each other");

  const Values length = lengthOfPrograms(fn, nesting);
  const auto follows = [&](Opcode code) {
    return nesting.dependsOn(length, [&](OpId id) { return fn[id].code == code; });
  };
  const auto isOtherId = [&](OpId id) { return fn[id].code == Opcode::ProgramId && fn[id].attr(0) > 0; };
  const bool isUneven = follows(Opcode::ProgramId);
  if (isUneven && (follows(Opcode::Load) || follows(Opcode::NumPrograms) || nesting.dependsOn(length, isOtherId))) {
    return schedule.remark({}, "not persistent: programs differ in length in a way that the hardware balances better");
  }
  int usedAxes = 0;
  for (const OpId id : nesting.ops()) {
    if (fn[id].code == Opcode::ProgramId) usedAxes = std::max(usedAxes, fn[id].attr(0) + 1);
  }
  ProgramLoop(fn, usedAxes, isUneven).run();
  schedule.persistent = true;
  schedule.mayPair = !isUneven;
  schedule.remark({}, isUneven ? "persistent, with long and short programs in pairs" : "persistent");
}

}  // namespace tilework::gpu
