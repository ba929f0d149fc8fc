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
  ProgramLoop(Function& function, int usedAxes) : Rewriter(function), usedAxes_(usedAxes) {}

 private:
  void rewriteBody(RegionId old) override {
    for (int axis = 0; axis < 3; ++axis) grid_[axis] = fn.addParameter({strf("grid{}", axis), 1, true}, Scalar::I32);
    const Value programs = b.mul(b.mul(grid_[0], grid_[1]), grid_[2]);
    const auto body = [&](Value number, const Values&) {
      for (int axis = 0; axis < usedAxes_; ++axis) {
        ids_[axis] = b.apply(Opcode::RemU, {number, grid_[axis]});
        number = b.apply(Opcode::DivU, {number, grid_[axis]});
      }
      return rewriteRegion(old, {});
    };
    b.forLoop(b.emit(Opcode::ProgramId, Scalar::I32, {}, {0}), programs,
              b.emit(Opcode::NumPrograms, Scalar::I32, {}, {0}), {}, body, kProgramLoop);
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (op.code != Opcode::ProgramId && op.code != Opcode::NumPrograms) return copy(id);
    bind(op.result(), (op.code == Opcode::ProgramId ? ids_ : grid_)[op.attr(0)]);
  }

  int usedAxes_;
  std::array<Value, 3> grid_;
  std::array<Value, 3> ids_;
};

/// Why the kernel must keep one block for each program, or nothing.
const char* obstacle(const Function& fn, const analysis::Nesting& nesting) {
  const auto variesByProgram = [&](OpId id) { return fn[id].code == Opcode::ProgramId; };
  for (const OpId id : nesting.ops()) {
    const bool mayWait = analysis::synchronises(fn[id]) || has(fn[id].code, Trait(kReads | kWrites));
    for (OpId outer = nesting.parentOf(id); outer; outer = nesting.parentOf(outer)) {
      if (mayWait && fn[outer].code == Opcode::While) return "its programs may wait for each other";
      if (fn[id].code == Opcode::Dot && nesting.dependsOn(nesting.controlsOf(outer), variesByProgram)) {
        return "its programs differ in length, which the hardware balances better";
      }
    }
  }
  return nullptr;
}

}  // namespace

void makePersistent(Schedule& schedule) {
  Function& fn = schedule.fn;
  if (schedule.consumerRegisters == 0 || !schedule.options.allows("persistence")) return;
  const analysis::Nesting nesting(fn);
  if (const char* reason = obstacle(fn, nesting)) return schedule.remark({}, strf("not persistent: {}", reason));
  int usedAxes = 0;
  for (const OpId id : nesting.ops()) {
    if (fn[id].code == Opcode::ProgramId) usedAxes = std::max(usedAxes, fn[id].attr(0) + 1);
  }
  ProgramLoop(fn, usedAxes).run();
  schedule.persistent = true;
  schedule.remark({}, "persistent: each block runs many programs");
}

}  // namespace tilework::gpu
