#include "nvidia/compile.h"

#include <algorithm>

#include "gpu/passes.h"
#include "nvidia/fragments.h"
#include "nvidia/hopper_lowering.h"
#include "nvidia/printer.h"
#include "opt/optimize.h"

namespace tilework::nvidia {

namespace {

constexpr gpu::Chip kHopper{
    .threadsPerBlock = 1024,
    .threadsPerMultiprocessor = 32 * kWarpsPerMultiprocessor,
    .sharedBytesPerBlock = 227 << 10,
    .sharedBytesPerMultiprocessor = 228 << 10,
    .sharedBytesBesideLoads = 196 << 10,
    .sharedBytesReserved = 1 << 10,
    .registersPerMultiprocessor = 64 << 10,
    .registersPerThread = 255,
};

/// Beyond this the assembler would run for minutes, on code that spills nearly everything.
constexpr int64_t kMostElementsPerThread = 4096;

void checkTileSizes(const gpu::Schedule& schedule) {
  const ir::Function& fn = schedule.fn;
  ir::walk(fn, ir::Function::bodyId(), [&](ir::OpId id) {
    for (const ir::Value result : fn[id].results) {
      const int count = schedule.layouts.get(result).registerCount();
      if (count <= kMostElementsPerThread) continue;
      throw Error(ErrorKind::Limit, "tile-too-large",
                  strf("each thread would hold {} elements of this {} tile, and the limit is {}; use a smaller tile or "
                       "more warps",
                       count, toString(fn.type(result)), kMostElementsPerThread),
                  fn[fn[id].location]);
    }
  });
}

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

/// False if shared memory cannot hold the result.
bool tryToSchedule(gpu::Schedule& schedule, bool pipeline, const StageObserver& show) {
  const auto choose = [&](const ir::Function& fn, const ir::Op& dot, gpu::Team team) {
    return chooseProduct(fn, dot, team, schedule.options);
  };
  pinIfNeeded(schedule);
  pipeline &= !schedule.isPinned;
  gpu::swapOperands(schedule, choose);
  gpu::chooseWarps(schedule);
  if (schedule.consumerRegisters > 0) gpu::splitUnmaskedTrips(schedule);
  gpu::deferRowSums(schedule);
  gpu::keepRereadRows(schedule);
  gpu::widenUnalignedRows(schedule);
  gpu::loadAhead(schedule);
  if (pipeline) gpu::makePersistent(schedule);

  gpu::formRoles(schedule, choose, pipeline);
  gpu::staggerProducts(schedule);
  gpu::placeWaits(schedule);  // Before layouts, so that no conversion reads an accumulator in flight.
  opt::removeDeadCode(schedule.fn);
  show("roles", schedule.fn);
  gpu::assignLayouts(schedule);
  checkTileSizes(schedule);
  if (!gpu::allocateResources(schedule)) return false;
  gpu::placeBarriers(schedule);  // After allocation, which decides what shares memory.
  show("scheduled", schedule.fn);
  return true;
}

gpu::Schedule scheduleWithinLimits(const ir::Function& fn, const gpu::Options& options, const StageObserver& show) {
  gpu::Schedule schedule{fn, kHopper, options};
  if (tryToSchedule(schedule, options.allows(gpu::Transformation::Pipeline), show)) return schedule;
  schedule = {fn, kHopper, options};
  schedule.remark({}, "not pipelined: two stages do not fit in shared memory");
  if (tryToSchedule(schedule, false, show)) return schedule;
  fail(ErrorKind::Limit, "out-of-shared-memory",
       "kernel {} needs {} bytes of shared memory, and the GPU has {}; use smaller tiles", fn.name,
       schedule.sharedBytes, kHopper.sharedBytesPerBlock);
}

}  // namespace

Program compile(ir::Function fn, std::string_view architecture, const gpu::Options& options,
                const StageObserver& observe, std::vector<gpu::Fact>* facts) {
  if (architecture != "sm_90a") {
    fail(ErrorKind::Environment, "unsupported-gpu", "Tilework compiles for Hopper GPUs (sm_90a), and this one is {}",
         architecture);
  }
  const StageObserver show = observe ? observe : [](std::string_view, const ir::Function&) {};
  opt::optimize(fn);
  gpu::legalizeProducts(fn);
  opt::removeDeadCode(fn);
  show("optimised", fn);
  const gpu::Schedule schedule = scheduleWithinLimits(fn, options, show);
  if (facts != nullptr) *facts = gpu::describe(schedule);

  ir::Function threads;
  PtxBuilder builder(threads);
  gpu::LaunchDivisors divisors;
  if (options.allows(gpu::Transformation::Reciprocals)) builder.divisors = &divisors;
  HopperLowering(schedule, builder).run();
  opt::removeDeadCode(threads);
  gpu::sinkIntoBranches(threads);
  gpu::sinkIntoStores(threads);
  show("threads", threads);

  const bool isAsync =
      !schedule.rings.empty() || std::ranges::any_of(schedule.products, [](const gpu::Product& product) {
        return product.unit == gpu::Product::WarpGroup;
      });
  const ModuleHeader header{
      .architecture = std::string(architecture),
      .entry = entryName(fn.name),
      .threads = schedule.threads(),
      .clusterSize = schedule.isPaired() ? 2 : 1,
      .maxRegisters = schedule.registersAtLaunch > 0 ? schedule.registersAtLaunch : options.maxRegisters,
      .tensorMaps = static_cast<int>(schedule.tensorMaps.size()),
      .mayFuse = options.fuseMultiplyAdd,
      .isAsynchronous = isAsync,
  };
  Program program{header.entry,
                  printModule(threads, header),
                  {header.threads, schedule.sharedBytes, schedule.persistent},
                  schedule.remarks,
                  schedule.alternatives.items()};
  for (const gpu::TensorMap& map : schedule.tensorMaps) program.recipe.tensorMaps.push_back(map.recipe);
  program.recipe.clusterSize = header.clusterSize;
  program.recipe.readsWholeVectors = schedule.readsWholeVectors;
  if (!divisors.divisors.empty())
    program.remarks.push_back(strf("the launcher supplies the reciprocals of {} divisors", divisors.divisors.size()));
  program.recipe.steps = std::move(divisors.steps);
  program.recipe.divisors = std::move(divisors.divisors);
  return program;
}

}  // namespace tilework::nvidia
