#include "nvidia/compile.h"

#include <algorithm>

#include "gpu/passes.h"
#include "gpu/pins.h"
#include "gpu/trace.h"
#include "ir/spelling.h"
#include "nvidia/explicit_ops.h"
#include "nvidia/fragments.h"
#include "nvidia/overlap.h"
#include "nvidia/printer.h"
#include "nvidia/ptx_lowering.h"
#include "nvidia/steady_addresses.h"
#include "opt/optimize.h"

namespace tilework::nvidia {

namespace {

constexpr int kMostStages = 8;
constexpr int kMostHalvings = 3;

/// Assembly that may see its threads needs them as the user launched them, and a call cannot cross a product in flight.
void pinIfNeeded(gpu::Schedule& schedule) {
  ir::walk(schedule.fn, ir::Function::bodyId(), [&](ir::OpId id) {
    const ir::Op& op = schedule.fn[id];
    const auto mentions = [&](const char* word) { return op.text.find(word) != std::string::npos; };
    schedule.isPinned |= op.code == ir::Opcode::Print ||
                         (op.code == ir::Opcode::Assembly && (!op.attr<bool>(0) || mentions("%") || mentions(".func")));
  });
  if (schedule.isPinned) {
    schedule.options.overrides.disabled |= gpu::Overrides::bitOf(gpu::Transformation::Wgmma);
    schedule.remark({}, "pinned to its threads, for a print or for inline PTX");
  } else if (schedule.options.isCooperative) {
    schedule.isPinned = true;
    schedule.remark({}, "pinned to its threads, for a cooperative launch");
  }
}

void remarkOnEmulation(gpu::Schedule& schedule, const Architecture& architecture) {
  const ir::Function& fn = schedule.fn;
  ir::walk(fn, ir::Function::bodyId(), [&](ir::OpId id) {
    const ir::Op& op = fn[id];
    const auto uses = [&](auto test) {
      const auto holds = [&](ir::Value value) { return test(fn.element(value)); };
      return std::ranges::any_of(op.operands, holds) || std::ranges::any_of(op.results, holds);
    };
    const bool usesBFloat16 = uses([](ir::Scalar type) { return type == ir::Scalar::BF16; });
    const auto lacks = [&](const std::string& what) {
      schedule.remark(op.location, strf("emulated, as {} lacks {}", architecture.name, what));
    };
    if (op.code == ir::Opcode::FCast && uses(ir::isFloat8) && !architecture.hasFloat8()) lacks("fp8");
    if (op.code == ir::Opcode::FCast && fn.element(op.result()) == ir::Scalar::BF16 && !architecture.isAmpereOrLater())
      lacks("conversions to bf16");
    if (op.code == ir::Opcode::Atomic && usesBFloat16 && !architecture.hasBFloat16Arithmetic())
      lacks("atomic sums of bf16");
    if (op.code >= ir::Opcode::FAdd && op.code <= ir::Opcode::FMul && usesBFloat16 &&
        !architecture.hasBFloat16Arithmetic())
      lacks("arithmetic on bf16");
    if (op.code != ir::Opcode::Dot || hasTensorCoresFor(architecture, fn.element(op.operands[0]))) return;
    if (usesBFloat16) lacks("tensor cores for bf16");
    if (fn.element(op.operands[0]) == ir::Scalar::F32 && op.attr<ir::DotPrecision>(0) == ir::DotPrecision::Tf32)
      lacks("tensor cores for tf32");
  });
}

/// But for those that ask for full precision, and those that `remarkOnEmulation` covers.
void remarkOnScalarProducts(gpu::Schedule& schedule, const Architecture& architecture) {
  const ir::Function& fn = schedule.fn;
  ir::walk(fn, ir::Function::bodyId(), [&](ir::OpId id) {
    const ir::Op& op = fn[id];
    if (op.code != ir::Opcode::Dot) return;
    const ir::Scalar element = fn.element(op.operands[0]);
    const bool asksForIt = element == ir::Scalar::F32 && op.attr<ir::DotPrecision>(0) == ir::DotPrecision::Ieee;
    const gpu::Team team{schedule.options.numWarps, schedule.chip.lanes};
    if (!asksForIt && hasTensorCoresFor(architecture, element) &&
        chooseProduct(fn, op, team, schedule.options, architecture).unit == gpu::Product::Scalar)
      schedule.remark(op.location, "its type or shape keeps this product off the tensor cores");
  });
}

/// False if shared memory cannot hold the result.
bool tryToFinish(gpu::Schedule& schedule, const StageObserver& show) {
  show("roles", schedule.fn);
  gpu::assignLayouts(schedule);
  gpu::checkTileSizes(schedule);
  if (!gpu::allocateResources(schedule)) return false;
  gpu::placeBarriers(schedule);  // After allocation, which decides what shares memory.
  gpu::enforcePins(schedule);
  show("scheduled", schedule.fn);
  return true;
}

[[noreturn]] void reportTooLarge(const gpu::Schedule& schedule) {
  const int blocks = schedule.pins.occupancy;
  fail(ErrorKind::Limit, blocks > 1 ? "pin-unmet" : "out-of-shared-memory",
       "kernel {} needs {} bytes of shared memory, and the GPU has {}{}; use smaller tiles", schedule.fn.name,
       schedule.sharedBytes, gpu::sharedBytesLimit(schedule), blocks > 1 ? strf(" for each of {} blocks", blocks) : "");
}

/// The same. Under 2 `stages`, nothing is pipelined.
bool tryToSchedule(gpu::Schedule& schedule, const Architecture& architecture, int stages, const StageObserver& show) {
  const auto choose = [&](const ir::Function& fn, const ir::Op& dot, gpu::Team team) {
    return chooseProduct(fn, dot, team, schedule.options, architecture);
  };
  remarkOnEmulation(schedule, architecture);
  pinIfNeeded(schedule);
  const bool pipeline = stages >= 2 && !schedule.isPinned;
  gpu::fitLargeTiles(schedule);
  gpu::compactLoads(schedule);
  gpu::swapOperands(schedule, choose);
  remarkOnScalarProducts(schedule, architecture);
  gpu::chooseWarps(schedule);
  if (schedule.consumerRegisters > 0) gpu::splitUnmaskedTrips(schedule);
  gpu::deferRowSums(schedule);
  gpu::keepRereadRows(schedule);
  gpu::widenUnalignedRows(schedule);
  const bool hasProducer = pipeline && gpu::choosesProducer(schedule, choose);
  if (pipeline && !hasProducer) gpu::stageLoads(schedule, choose, stages);
  gpu::loadAhead(schedule);
  if (hasProducer) gpu::makePersistent(schedule);

  gpu::formRoles(schedule, choose, hasProducer);
  narrowInstructions(schedule);
  gpu::staggerProducts(schedule);
  gpu::placeWaits(schedule);  // Before layouts, so that no conversion reads an accumulator in flight.
  opt::removeDeadCode(schedule.fn);
  return tryToFinish(schedule, show);
}

/// Gives up stages first, then scratch, and then halves the products.
gpu::Schedule scheduleWithinLimits(gpu::Schedule start, const Architecture& architecture, const StageObserver& show) {
  gpu::Schedule schedule = start;
  for (int stages = start.options.allows(gpu::Transformation::Pipeline) ? kMostStages : 0;;) {
    if (tryToSchedule(schedule, architecture, stages, show)) return schedule;
    // A producer's rings have shrunk by themselves.
    stages = 0;
    for (const gpu::Buffer& buffer : schedule.buffers) stages = std::max(stages, buffer.stages - 1);
    if (stages < 2) break;
    schedule = start;
  }
  start.remark({}, "not pipelined: two stages do not fit in shared memory");
  for (int halvings = 0; halvings == 0 || (halvings <= kMostHalvings && gpu::halveProducts(start.fn)); ++halvings) {
    for (const bool isShort : {false, true}) {
      schedule = start;
      schedule.isShortOfMemory = isShort;
      if (halvings > 0)
        schedule.remark({}, strf("each product is split into {}, to fit in shared memory", 1 << halvings));
      if (tryToSchedule(schedule, architecture, 0, show)) return schedule;
    }
  }
  reportTooLarge(schedule);
}

/// Leaves the order of the kernel's ops as it is.
gpu::Schedule scheduleAsWritten(gpu::Schedule start, const Architecture& architecture, const StageObserver& show) {
  remarkOnEmulation(start, architecture);
  start.roles = {{{start.options.numWarps, start.chip.lanes}}};
  planExplicitOps(start);
  gpu::separateWorkers(start);
  narrowInstructions(start);
  gpu::Schedule schedule = start;
  if (tryToFinish(schedule, show)) return schedule;
  start.poolsAllScratch = true;
  for (const bool isShort : {false, true}) {
    schedule = start;
    schedule.isShortOfMemory = isShort;
    if (tryToFinish(schedule, show)) return schedule;
  }
  reportTooLarge(schedule);
}

gpu::Schedule scheduleOf(ir::Function fn, const Architecture& architecture, gpu::Options options,
                         const StageObserver& show) {
  ir::walk(fn, ir::Function::bodyId(), [&](ir::OpId id) { options.isExplicit |= ir::isExplicit(fn[id].code); });
  gpu::Schedule start{std::move(fn), architecture.chip(), options};
  gpu::adoptPins(start);
  opt::optimize(start.fn);
  gpu::legalizeProducts(start.fn, architecture.hasFloat8());
  opt::removeDeadCode(start.fn);
  show("optimised", start.fn);
  return (options.isExplicit ? scheduleAsWritten : scheduleWithinLimits)(std::move(start), architecture, show);
}

void overlapStagedLoops(ir::Function& threads, gpu::Schedule& schedule) {
  // Beside a second product, there are no registers for the operands of a delayed step.
  if (schedule.products.size() == 1 && schedule.chooses(gpu::Transformation::Stagger, true) && delayLastSteps(threads))
    schedule.remark({}, "the last step of each trip's product runs beside the next trip's first reads");
  if (schedule.options.allows(gpu::Transformation::Overlap)) postponeCopies(threads);
}

}  // namespace

Program compile(ir::Function fn, std::string_view architecture, const gpu::Options& options,
                const StageObserver& observe, std::vector<gpu::Fact>* facts) {
  const Architecture& target = architectureNamed(architecture);
  const StageObserver show = observe ? observe : [](std::string_view, const ir::Function&) {};
  gpu::Schedule schedule = scheduleOf(std::move(fn), target, options, show);
  if (facts != nullptr) *facts = gpu::describe(schedule);

  ir::Function threads;
  PtxBuilder builder(threads, target);
  gpu::LaunchDivisors divisors;
  if (options.allows(gpu::Transformation::Reciprocals)) builder.divisors = &divisors;
  PtxLowering lowering(schedule, builder);
  lowering.run();
  if (facts != nullptr) {
    for (const int site : lowering.markSites()) facts->push_back({.kind = gpu::kMarkFact, .site = site});
  }
  opt::removeDeadCode(threads);
  gpu::sinkIntoBranches(threads);
  gpu::sinkIntoStores(threads);
  if (std::ranges::any_of(schedule.buffers, &gpu::Buffer::stages)) overlapStagedLoops(threads, schedule);
  if (!schedule.products.empty() && !schedule.options.isExplicit) hoistSteadyAddresses(threads);
  show("threads", threads);

  const bool isAsync =
      schedule.roles.size() > 1 || std::ranges::any_of(schedule.products, [](const gpu::Product& product) {
        return product.unit == gpu::Product::WarpGroup;
      });
  const ModuleHeader header{
      .architecture = std::string(target.ptxTarget),
      .entry = entryName(schedule.fn.name),
      .threads = schedule.threads(),
      .clusterSize = schedule.isPaired() ? 2 : 1,
      .maxRegisters =
          schedule.registersAtLaunch > 0
              ? schedule.registersAtLaunch
              : std::min(options.maxRegisters, schedule.chip.registersPerMultiprocessor / schedule.threads()),
      .tensorMaps = static_cast<int>(schedule.tensorMaps.size()),
      .mayFuse = options.fuseMultiplyAdd,
      .isAsynchronous = isAsync,
      .prefersRegisters = schedule.options.isExplicit,
      .hasExactColumns = schedule.options.isExplicit,
  };
  Program program{header.entry,
                  printModule(threads, header),
                  {header.threads, schedule.sharedBytes, schedule.persistent},
                  schedule.remarks,
                  schedule.alternatives.items()};
  for (const gpu::TensorMap& map : schedule.tensorMaps) program.recipe.tensorMaps.push_back(map.recipe);
  program.recipe.clusterSize = header.clusterSize;
  program.recipe.readsWholeVectors = schedule.readsWholeVectors;
  program.recipe.awaitsEarlierLaunch = lowering.awaitsEarlierLaunch();
  if (!divisors.divisors.empty())
    program.remarks.push_back(strf("the launcher supplies the reciprocals of {} divisors", divisors.divisors.size()));
  program.recipe.steps = std::move(divisors.steps);
  program.recipe.divisors = std::move(divisors.divisors);
  return program;
}

}  // namespace tilework::nvidia
