#include <cstdlib>
#include <mutex>

#include "nvidia/driver.h"
#include "runtime/gpu_program.h"
#include "runtime/launch_plan.h"
#include "runtime/targets.h"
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
    const nvidia::ContextScope scope(device_);
    const nvidia::LoadedKernel& kernel = loadedInto(scope.context());
    BlockLaunch filled;
    if (!plan_.fill(filled, launch, kernel.residentBlocks, nvidia::encodeTensorMap)) return false;
    if (isCooperative_) {
      launchCooperatively(kernel, filled, launch.stream);
      return true;
    }
    const auto [x, y, z] = filled.blocks;
    check(api().launch(kernel.function, x, y, z, program_.recipe.threads, 1, 1, program_.recipe.sharedBytes,
                       launch.stream, filled.parameters.data(), nullptr),
          "launch the kernel");
    return true;
  }

  void load() const override { loadedInto(nvidia::ContextScope(device_).context()); }

  nvidia::Assembly assembly() const override {
    load();  // Without ptxas, this is what assembles.
    const std::lock_guard lock(mutex_);
    return assembly_;
  }

 private:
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

  const nvidia::LoadedKernel& loadedInto(cuda::Context context) const {
    const auto matches = [&](const auto& loaded) { return loaded.first == context; };
    if (const auto* loaded = loaded_.find(matches)) return loaded->second;
    const std::lock_guard lock(mutex_);
    if (const auto* loaded = loaded_.find(matches)) return loaded->second;
    return loaded_.add({context, nvidia::loadKernel(device_, program_, assembly_)}).second;
  }

  const nvidia::Device& device_;
  nvidia::Program program_;
  LaunchPlan plan_;
  bool isCooperative_;

  mutable std::mutex mutex_;
  mutable nvidia::Assembly assembly_;
  mutable AppendOnlyList<std::pair<cuda::Context, nvidia::LoadedKernel>> loaded_;
};

class CudaWorkbench final : public Workbench {
 public:
  CudaWorkbench(const nvidia::Device& device, cuda::Stream stream)
      : scope_(device), stream_(stream), flushBytes_(size_t{2} * device.attribute(cuda::kL2Bytes)) {
    flushBuffer_ = tryToAllocate(flushBytes_);
  }

  ~CudaWorkbench() override {
    api().waitForStream(stream_);
    for (const cuda::Address buffer : buffers_) api().free(buffer);
    for (const cuda::Event event : {start_, end_}) {
      if (event) api().destroyEvent(event);
    }
  }

  uint64_t allocate(size_t bytes) override { return tryToAllocate(bytes); }

  void copy(uint64_t to, uint64_t from, size_t bytes) override {
    check(api().copy(to, from, bytes, stream_), "copy an argument");
  }

  double secondsOf(const std::function<void()>& launch) override {
    for (cuda::Event* event : {&start_, &end_}) {
      if (!*event) check(api().createEvent(event, 0), "create an event");
    }
    // Twice, to keep the device busy until the launch and both events are queued, so that no host time is measured.
    for (int pass = 0; pass < 2 && flushBuffer_; ++pass) {
      check(api().fillWords(flushBuffer_, 0, flushBytes_ / 4, stream_), "flush the L2 cache");
    }
    check(api().recordEvent(start_, stream_), "record an event");
    launch();
    check(api().recordEvent(end_, stream_), "record an event");
    check(api().waitForEvent(end_), "finish a trial launch");
    float milliseconds = 0;
    check(api().millisecondsBetween(&milliseconds, start_, end_), "time a trial launch");
    return milliseconds / 1e3;
  }

 private:
  cuda::Address tryToAllocate(size_t bytes) {
    cuda::Address buffer = 0;
    if (api().allocate(&buffer, bytes) != cuda::kSuccess) return 0;
    return buffers_.emplace_back(buffer);
  }

  nvidia::ContextScope scope_;
  nvidia::OutsideCapture outsideCapture_;
  cuda::Stream stream_;
  size_t flushBytes_;
  cuda::Address flushBuffer_ = 0;
  std::vector<cuda::Address> buffers_;
  cuda::Event start_ = nullptr;
  cuda::Event end_ = nullptr;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int ordinal) : Backend(strf("cuda:{}", ordinal)), device_(ordinal) {
    residentWarps = device_.attribute(cuda::kMultiprocessorCount) * nvidia::kWarpsPerMultiprocessor;
    const int capability = device_.capability();
    machine_ = strf("sm_{}{}", capability, capability >= 90 ? "a" : "");
    const std::string wanted = environmentVariable("TILEWORK_TARGET");
    const bool wantsOlder = wanted.starts_with("sm_") && std::atoi(wanted.c_str() + 3) < capability;
    architecture_ = wantsOlder && !wanted.ends_with('a') ? wanted : machine_;
  }

  std::unique_ptr<Executable> compile(CompileJob job) const override {
    std::vector<ir::Scalar> types = parameterTypes(job.function);
    Report report;
    nvidia::Program program = compileProgram(job, architecture_, report);
    nvidia::Assembly assembly = assembleProgram(job, program.ptx, machine_).value_or(nvidia::Assembly{});
    report.spillBytes = assembly.spillBytes;
    auto result = std::make_unique<CudaExecutable>(device_, std::move(program), std::move(types), std::move(assembly),
                                                   job.options.isCooperative);
    result->report = std::move(report);
    return result;
  }

  std::string model() const override {
    std::array<char, 256> product{};
    check(api().deviceName(product.data(), product.size() - 1, device_.handle()), "name the device");
    return strf("{}, {} multiprocessors, {}", product.data(), device_.attribute(cuda::kMultiprocessorCount),
                architecture_);
  }

  std::unique_ptr<Workbench> workbench(void* stream) const override {
    return isCapturing(stream) ? nullptr : std::make_unique<CudaWorkbench>(device_, stream);
  }

  /// Pinned memory is mapped into the device at the same address.
  bool reachesHostAddress(uint64_t address) const override {
    const nvidia::ContextScope scope(device_);
    cuda::Address mapped = 0;
    return api().pointerAttribute(&mapped, cuda::kPointerOnDevice, address) == cuda::kSuccess && mapped == address;
  }

 private:
  bool isCapturing(cuda::Stream stream) const {
    const nvidia::ContextScope scope(device_);
    int status = cuda::kNotCapturing;
    check(api().captureStatus(stream, &status), "describe the stream");
    return status != cuda::kNotCapturing;
  }

  nvidia::Device device_;
  std::string machine_;       ///< What the assembler produces code for.
  std::string architecture_;  ///< Whose instructions the PTX uses.
};

}  // namespace

std::unique_ptr<Backend> makeCudaBackend(int ordinal) { return std::make_unique<CudaBackend>(ordinal); }

}  // namespace tilework::runtime
