#include "amd/compile.h"

#include <algorithm>

#include "amd/finishing.h"
#include "amd/fragments.h"
#include "amd/printer.h"
#include "amd/staging.h"
#include "amd/wave_lowering.h"
#include "gpu/passes.h"
#include "opt/optimize.h"

namespace tilework::amd {
namespace {

using gpu::Transformation;

constexpr int kMostHalvings = 3;

void remarkOnEmulation(gpu::Schedule& schedule, const Architecture& architecture) {
  const ir::Function& fn = schedule.fn;
  ir::walk(fn, ir::Function::bodyId(), [&](ir::OpId id) {
    const ir::Op& op = fn[id];
    if (op.operands.empty() || op.results.empty()) return;
    const ir::Scalar source = fn.element(op.operands[0]);
    const ir::Scalar result = fn.element(op.result());
    const auto lacks = [&](std::string_view what) {
      schedule.remark(op.location, strf("emulated, as {} lacks {}", architecture.name, what));
    };
    if (op.code == ir::Opcode::FCast && (isFloat8(source) || isFloat8(result))) lacks("this kind of fp8");
    if (op.code == ir::Opcode::FCast && result == ir::Scalar::BF16) lacks("conversions to bf16");
    if (op.code >= ir::Opcode::FAdd && op.code <= ir::Opcode::Fma && result == ir::Scalar::BF16)
      lacks("arithmetic on bf16");
    if (op.code == ir::Opcode::Atomic && bitsOf(result) == 16) lacks("atomic sums of single 16-bit floats");
    if (op.code == ir::Opcode::Dot && architecture.instructionFor(source, false) == nullptr)
      lacks(strf("matrix instructions for {}", nameOf(source)));
  });
}

void chooseWaves(gpu::Schedule& schedule) {
  gpu::Chip& chip = schedule.chip;
  int& wanted = schedule.options.numWarps;
  if (const int most = chip.threadsPerBlock / chip.lanes; wanted > most) {
    schedule.remark(
        {}, strf("uses {} warps instead of {}, as a block has at most {} threads", most, wanted, chip.threadsPerBlock));
    wanted = most;
  }
  chip.warpsNeedRows |= gpu::hasSeveralProducts(schedule.fn);  // Waves that share rows each hold the left operands.
  gpu::chooseWarps(schedule);
  chip.registersPerThread = std::min(chip.registersPerThread, chip.registersPerMultiprocessor / schedule.threads());
}

/// False if LDS cannot hold the result.
bool tryToSchedule(gpu::Schedule& schedule, const Architecture& architecture, Staged staged,
                   const gpu::StageObserver& show) {
  const auto choose = [&](const ir::Function& fn, const ir::Op& dot, gpu::Team team) {
    return chooseProduct(fn, dot, team, architecture);
  };
  const gpu::Options& options = schedule.options;
  remarkOnEmulation(schedule, architecture);
  schedule.isPinned = options.isCooperative;
  gpu::fitLargeTiles(schedule);
  chooseWaves(schedule);
  const bool multiplies = schedule.consumerRegisters > 0;
  if (multiplies) gpu::splitUnmaskedTrips(schedule);
  gpu::widenUnalignedRows(schedule);
  if (!multiplies || (options.numStages > 1 && options.allows(Transformation::Pipeline))) gpu::loadAhead(schedule);

  gpu::formRoles(schedule, choose, false);
  stageOperands(schedule, staged);
  opt::removeDeadCode(schedule.fn);
  show("roles", schedule.fn);
  gpu::assignLayouts(schedule);
  gpu::checkTileSizes(schedule);
  arrangeBuffers(schedule);
  schedule.poolsAllScratch = multiplies;
  if (!gpu::allocateResources(schedule)) return false;
  gpu::placeBarriers(schedule);
  delayLoads(schedule);
  show("scheduled", schedule.fn);
  return true;
}

/// Halves the products first, and then lets the operands of the whole ones pass through LDS in pieces.
gpu::Schedule scheduleWithinLimits(const ir::Function& whole, const Architecture& architecture,
                                   const gpu::Options& options, const gpu::StageObserver& show) {
  const gpu::Chip chip = architecture.chip();
  // A WMMA's operands take twice the registers, since each half of the wave holds a copy.
  if (architecture.hasWmma()) {
    gpu::Schedule schedule{whole, chip, options};
    if (tryToSchedule(schedule, architecture, Staged::All, show)) return schedule;
  }
  ir::Function fn = whole;
  for (int halvings = 0; halvings == 0 || (halvings <= kMostHalvings && gpu::halveProducts(fn)); ++halvings) {
    gpu::Schedule schedule{fn, chip, options};
    if (halvings > 0)
      schedule.remark({}, strf("each product is split into {}, to fit in shared memory", 1 << halvings));
    if (tryToSchedule(schedule, architecture, Staged::Changing, show)) return schedule;
  }
  gpu::Schedule schedule{whole, chip, options};
  schedule.isShortOfMemory = true;
  schedule.remark({}, "operands wait in registers, as they do not fit in shared memory");
  if (tryToSchedule(schedule, architecture, Staged::None, show)) return schedule;
  fail(ErrorKind::Limit, "out-of-shared-memory",
       "kernel {} needs {} bytes of shared memory, and the GPU has {}; use smaller tiles", fn.name,
       schedule.sharedBytes, chip.sharedBytesPerBlock);
}

}  // namespace

Program compile(ir::Function fn, const Architecture& architecture, const gpu::Options& options,
                const gpu::StageObserver& observe, std::vector<gpu::Fact>* facts) {
  if (options.isTraced) userError("unknown-target", "only code for NVIDIA's GPUs can be traced");
  const gpu::StageObserver show = observe ? observe : [](std::string_view, const ir::Function&) {};
  opt::optimize(fn);
  gpu::legalizeProducts(fn, false);
  opt::removeDeadCode(fn);
  show("optimised", fn);
  gpu::Options usable = options;
  usable.overrides.disabled |= gpu::Overrides::bitOf(Transformation::Crowd);
  const gpu::Schedule schedule = scheduleWithinLimits(fn, architecture, usable, show);
  if (facts != nullptr) *facts = gpu::describe(schedule);

  Program program{.recipe = {.threads = schedule.threads(),
                             .sharedBytes = schedule.sharedBytes,
                             .readsWholeVectors = schedule.readsWholeVectors},
                  .remarks = schedule.remarks,
                  .alternatives = schedule.alternatives.items()};
  ir::Function& threads = program.threads;
  WaveBuilder builder(threads);
  gpu::LaunchDivisors divisors;
  if (options.allows(Transformation::Reciprocals)) builder.divisors = &divisors;
  WaveLowering(schedule, builder, architecture).run();
  opt::removeDeadCode(threads);
  gpu::sinkIntoStores(threads);
  program.formats = finishThreads(threads);
  gpu::sinkIntoBranches(threads);
  threads.name = entryName(fn.name);
  show("threads", threads);

  program.recipe.steps = std::move(divisors.steps);
  program.recipe.divisors = std::move(divisors.divisors);
  program.llvm = printModule(threads, program.recipe, options.fuseMultiplyAdd);
  return program;
}

}  // namespace tilework::amd
