#include "runtime/cuda_executable.h"

#include <mutex>

#include "runtime/launch_plan.h"
#include "support/append_only_list.h"
#include "support/error.h"

namespace tilework::runtime {
namespace {

namespace cuda = nvidia::cuda;
using cuda::api;
using cuda::check;

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(const nvidia::Device& device, nvidia::Program program, std::vector<ir::Scalar> types,
                 nvidia::Assembly assembly, bool isCooperative)
      : device_(device),
        program_(std::move(program)),
        plan_(program_.recipe, std::move(types)),
        isCooperative_(isCooperative),
        assembly_(std::move(assembly)) {}

  bool launch(const Launch& launch) const override {
    // A context that holds the kernel is on the right device, which saves asking.
    cuda::Context current = nullptr;
    check(driver_.currentContext(&current), "tell the current context");
    if (const nvidia::LoadedKernel* kernel = findIn(current)) return start(*kernel, launch);
    const nvidia::ContextScope scope(device_);
    return start(loadedInto(scope.context()), launch);
  }

  void load() const override { loadedInto(nvidia::ContextScope(device_).context()); }

  nvidia::Assembly assembly() const override {
    load();  // Without ptxas, this is what assembles.
    const std::lock_guard lock(mutex_);
    return assembly_;
  }

 private:
  bool start(const nvidia::LoadedKernel& kernel, const Launch& launch) const {
    BlockLaunch filled;
    if (!plan_.fill(filled, launch, kernel.residentBlocks, nvidia::encodeTensorMap)) return false;
    if (isCooperative_) {
      launchCooperatively(kernel, filled, launch.stream);
      return true;
    }
    static constexpr cuda::LaunchAttribute kEarly{cuda::kMayStartEarly, {1}};
    const cuda::LaunchConfig config{.blocks = filled.blocks,
                                    .threads = {static_cast<unsigned>(program_.recipe.threads), 1, 1},
                                    .sharedBytes = static_cast<unsigned>(program_.recipe.sharedBytes),
                                    .stream = launch.stream,
                                    .attributes = &kEarly,
                                    .attributeCount = kernel.startsEarly ? 1U : 0U};
    check(driver_.launch(&config, kernel.function, filled.parameters.data(), nullptr), "launch the kernel");
    return true;
  }

  void launchCooperatively(const nvidia::LoadedKernel& kernel, BlockLaunch& filled, cuda::Stream stream) const {
    const auto [x, y, z] = filled.blocks;
    if (uint64_t{x} * y * z > static_cast<uint64_t>(kernel.residentBlocks)) {
      fail(ErrorKind::Limit, "grid-too-large",
           "too many blocks in cooperative launch: the GPU holds {} of this kernel's at once, and the grid is ({})",
           kernel.residentBlocks, join(filled.blocks, ", "));
    }
    check(api().launchCooperatively(kernel.function, x, y, z, program_.recipe.threads, 1, 1,
                                    program_.recipe.sharedBytes, stream, filled.parameters.data()),
          "launch the kernel");
  }

  const nvidia::LoadedKernel* findIn(cuda::Context context) const {
    const auto* found = loaded_.find([&](const auto& loaded) { return loaded.first == context; });
    return found ? &found->second : nullptr;
  }

  const nvidia::LoadedKernel& loadedInto(cuda::Context context) const {
    if (const nvidia::LoadedKernel* kernel = findIn(context)) return *kernel;
    const std::lock_guard lock(mutex_);
    if (const nvidia::LoadedKernel* kernel = findIn(context)) return *kernel;
    return loaded_.add({context, nvidia::loadKernel(device_, program_, assembly_)}).second;
  }

  const cuda::Api& driver_ = api();
  const nvidia::Device& device_;
  nvidia::Program program_;
  LaunchPlan plan_;
  bool isCooperative_;

  mutable std::mutex mutex_;
  mutable nvidia::Assembly assembly_;
  mutable AppendOnlyList<std::pair<cuda::Context, nvidia::LoadedKernel>> loaded_;
};

}  // namespace

std::unique_ptr<Executable> makeCudaExecutable(const nvidia::Device& device, nvidia::Program program,
                                               std::vector<ir::Scalar> parameterTypes, nvidia::Assembly assembly,
                                               bool isCooperative) {
  return std::make_unique<CudaExecutable>(device, std::move(program), std::move(parameterTypes), std::move(assembly),
                                          isCooperative);
}

}  // namespace tilework::runtime
