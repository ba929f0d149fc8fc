#include <mutex>

#include "runtime/gpu_program.h"
#include "runtime/launch_plan.h"
#include "runtime/simulated_memory.h"
#include "runtime/targets.h"
#include "sim/simulator.h"
#include "support/error.h"

namespace tilework::runtime {
namespace {

bool encodeForSimulator(const TensorMapFields& fields, EncodedTensorMap& map) {
  try {
    map = sim::encodeTensorMap(fields);
    return true;
  } catch (const Error& error) {
    if (error.code() != "invalid-tensor-map") throw;
    return false;
  }
}

class Simulated final : public Executable {
 public:
  Simulated(CompileJob job, std::string architecture)
      : job_(std::move(job)),
        architecture_(std::move(architecture)),
        parameters_(job_.function.parameters),
        types_(parameterTypes(job_.function)),
        program_(compileProgram(job_, architecture_, report)),
        plan_(program_.recipe, types_) {
    const gpu::LaunchRecipe& recipe = program_.recipe;
    residentBlocks_ = sim::kMultiprocessors * sim::residentBlocksPerMultiprocessor(recipe.threads, recipe.sharedBytes);
    if (residentBlocks_ == 0) {
      fail(ErrorKind::Limit, "device-limit", "{} threads with {} bytes of shared memory do not fit on a multiprocessor",
           recipe.threads, recipe.sharedBytes);
    }
    if (!job_.dumpFolder.empty()) assembly_ = assembleProgram(job_, program_.ptx, architecture_);
  }

  bool launch(const Launch& launch) const override {
    BlockLaunch blocks;
    if (!plan_.fill(blocks, launch, residentBlocks_, encodeForSimulator)) return false;
    sim::Launch simulated{.grid = blocks.blocks,
                          .threads = program_.recipe.threads,
                          .dynamicSharedBytes = program_.recipe.sharedBytes,
                          .parameters = blocks.parameters.data(),
                          .isCooperative = job_.options.isCooperative,
                          .poll = launch.poll};
    simulated.memory = simulatedMemory(launch, parameters_, program_.recipe);
    module().launch(program_.entry, simulated);
    return true;
  }

  void load() const override { module(); }

  nvidia::Assembly assembly() const override {
    const std::lock_guard lock(mutex_);
    if (!assembly_) assembly_ = assembleProgram(job_, program_.ptx, architecture_);
    if (!assembly_) nvidia::reportMissingAssembler(job_.settings.assemblerPlaces);
    return *assembly_;
  }

 private:
  const sim::Module& module() const {
    const std::lock_guard lock(mutex_);
    if (!module_) module_.emplace(program_.ptx);
    return *module_;
  }

  CompileJob job_;
  std::string architecture_;
  std::vector<ir::Parameter> parameters_;
  std::vector<ir::Scalar> types_;
  nvidia::Program program_;
  LaunchPlan plan_;
  int residentBlocks_ = 0;

  mutable std::mutex mutex_;
  mutable std::optional<sim::Module> module_;
  mutable std::optional<nvidia::Assembly> assembly_;
};

class SimulatorBackend final : public Backend {
 public:
  explicit SimulatorBackend(std::string architecture) : Backend(std::move(architecture)) {
    residentWarps = sim::kMultiprocessors * nvidia::architectureNamed(name()).warpsPerMultiprocessor;
  }

  std::string architecture() const override { return name(); }

  std::unique_ptr<Executable> compile(CompileJob job) const override {
    return std::make_unique<Simulated>(std::move(job), name());
  }
};

}  // namespace

std::unique_ptr<Backend> makeSimulatorBackend(std::string architecture) {
  return std::make_unique<SimulatorBackend>(std::move(architecture));
}

}  // namespace tilework::runtime
