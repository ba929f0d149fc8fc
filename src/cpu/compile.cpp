#include "cpu/compile.h"

#include "cpu/abi.h"
#include "cpu/lower.h"
#include "cpu/prepare.h"
#include "opt/optimize.h"
#include "support/format.h"

namespace tilework::cpu {

using namespace ir;

Program compile(Function fn, const Isa& isa) {
  opt::optimize(fn);  // Pointers that loops carry become scalar offsets, without which they would be gathers.
  prepare(fn, isa);
  const Schedule schedule = scheduleOf(fn);

  Program program;
  program.work = workOf(fn, Function::bodyId());
  walk(fn, Function::bodyId(), [&](OpId id) {
    program.waits |= mayWait(fn, fn[id]);
    program.multiplies |= fn[id].code == Opcode::Dot;
  });

  // Our builder has already folded and shared what it can, so LLVM only selects instructions and allocates registers.
  llvm::Module module(
      kTriple,
      strf(R"(nounwind "target-cpu"="x86-64-v{0}" "min-legal-vector-width"="{1}" "prefer-vector-width"="{1}"{2})",
           isa.level, 8 * isa.vectorBytes, isa.hasVnni ? R"( "target-features"="+avx512vnni")" : ""),
      isa.masksAccessesOf(1));
  VectorBuilder::define(module, isa, kEntryName, {Scalar::Ptr}, true, [&](VectorBuilder& b, const Values& context) {
    Frame frame(fn, b, context[0], program);
    program.scratchBytes = lower(frame, schedule);
    return Values{b.i32(kFinished)};
  });
  program.llvm = module.text();
  return program;
}

}  // namespace tilework::cpu
