#include <algorithm>

#include "runtime/amd_executable.h"
#include "runtime/simulated_memory.h"
#include "runtime/targets.h"
#include "sim/amd/simulator.h"
#include "support/error.h"

namespace tilework::runtime {
namespace {

class Simulated final : public AmdExecutable {
 public:
  Simulated(const Backend& backend, CompileJob given)
      : AmdExecutable(backend, std::move(given)),
        kernel_(program.threads, architecture.lanes, program.recipe.sharedBytes) {
    try {
      if (!job.dumpFolder.empty()) codeObject();
    } catch (const Error& error) {
      if (error.code() != "no-linker" && error.code() != "no-llvm") throw;
    }
  }

 private:
  void start(const Launch& launch, BlockLaunch& blocks, uint64_t messages) const override {
    const gpu::LaunchRecipe& recipe = program.recipe;
    sim::Launch simulated{.grid = blocks.blocks,
                          .threads = recipe.threads,
                          .parameters = blocks.parameters.data(),
                          .memory = simulatedMemory(launch, program.threads.parameters, recipe),
                          .isCooperative = job.options.isCooperative,
                          .poll = launch.poll};
    if (simulated.memory && messages != 0)
      simulated.memory->push_back(
          {"the messages", reinterpret_cast<void*>(messages), amd::kMessageWords * sizeof(uint64_t)});
    const gpu::Chip chip = architecture.chip();
    const int blocksInUnit = std::min(chip.threadsPerMultiprocessor / recipe.threads,
                                      chip.sharedBytesPerMultiprocessor / std::max(recipe.sharedBytes, 1));
    kernel_.launch(simulated, sim::kMultiprocessors * blocksInUnit);
  }

  sim::amd::Kernel kernel_;
};

class SimulatorBackend final : public Backend {
 public:
  explicit SimulatorBackend(std::string architecture) : Backend(std::move(architecture)) {
    residentWarps = sim::kMultiprocessors * amd::architectureNamed(name()).wavesPerUnit;
  }

  std::string architecture() const override { return name(); }

  std::unique_ptr<Executable> compile(CompileJob job) const override {
    return std::make_unique<Simulated>(*this, std::move(job));
  }
};

}  // namespace

std::unique_ptr<Backend> makeAmdSimulatorBackend(std::string architecture) {
  return std::make_unique<SimulatorBackend>(std::move(architecture));
}

}  // namespace tilework::runtime
