#include <atomic>

#include "amd/device.h"
#include "runtime/amd_executable.h"
#include "runtime/targets.h"
#include "support/format.h"

namespace tilework::runtime {
namespace {

namespace hip = amd::hip;
using hip::api;
using hip::check;

class HipExecutable final : public AmdExecutable {
 public:
  HipExecutable(const Backend& backend, int ordinal, CompileJob given)
      : AmdExecutable(backend, std::move(given)), ordinal_(ordinal), codeObject_(codeObject(&report.fromDiskCache)) {
    report.spillBytes = codeObject_.spillBytes;
  }

  void load() const override { function(); }

 private:
  hip::Function function() const {
    if (hip::Function loaded = function_) return loaded;
    const std::lock_guard lock(loading_);
    if (!function_) function_ = amd::loadKernel(ordinal_, codeObject_.cubin, program.threads.name);
    return function_;
  }

  void start(const Launch& launch, BlockLaunch& blocks, uint64_t /*messages*/) const override {
    const amd::DeviceScope scope(ordinal_);
    const auto [x, y, z] = blocks.blocks;
    const int threads = program.recipe.threads;
    void** parameters = blocks.parameters.data();
    check(job.options.isCooperative
              ? api().launchCooperatively(function(), x, y, z, threads, 1, 1, 0, launch.stream, parameters)
              : api().launch(function(), x, y, z, threads, 1, 1, 0, launch.stream, parameters, nullptr),
          "launch the kernel");
  }

  int ordinal_;
  const nvidia::Assembly& codeObject_;
  mutable std::mutex loading_;
  mutable std::atomic<hip::Function> function_ = nullptr;
};

class HipWorkbench final : public Workbench {
 public:
  HipWorkbench(int ordinal, hip::Stream stream) : scope_(ordinal), ordinal_(ordinal), stream_(stream) {}

  ~HipWorkbench() override {
    api().waitForStream(stream_);
    for (void* buffer : buffers_) api().free(buffer);
    for (hip::Event event : {start_, end_}) {
      if (event) api().destroyEvent(event);
    }
  }

  uint64_t allocate(size_t bytes) override { return reinterpret_cast<uint64_t>(tryToAllocate(bytes)); }

  void copy(uint64_t to, uint64_t from, size_t bytes) override { amd::copyAndWait(ordinal_, to, from, bytes, stream_); }

  double secondsOf(const std::function<void()>& launch) override {
    // HIP tells the size of one die's L2, and not that of the cache behind it.
    constexpr size_t kLargestCacheBytes = size_t{256} << 20;
    if (!start_) flushBuffer_ = tryToAllocate(kLargestCacheBytes);
    for (hip::Event* event : {&start_, &end_}) {
      if (!*event) check(api().createEvent(event, 0), "create an event");
    }
    // This also keeps the device busy until the launch and both events are queued, so that no host time is measured.
    if (flushBuffer_) check(api().fillWords(flushBuffer_, 0, kLargestCacheBytes / 4, stream_), "flush the caches");
    check(api().recordEvent(start_, stream_), "record an event");
    launch();
    check(api().recordEvent(end_, stream_), "record an event");
    check(api().waitForEvent(end_), "finish a trial launch");
    float milliseconds = 0;
    check(api().millisecondsBetween(&milliseconds, start_, end_), "time a trial launch");
    return milliseconds / 1e3;
  }

 private:
  void* tryToAllocate(size_t bytes) {
    void* buffer = nullptr;
    return hip::succeeded(api().allocate(&buffer, bytes)) ? buffers_.emplace_back(buffer) : nullptr;
  }

  amd::DeviceScope scope_;
  amd::OutsideCapture outsideCapture_;
  int ordinal_;
  hip::Stream stream_;
  void* flushBuffer_ = nullptr;
  std::vector<void*> buffers_;
  hip::Event start_ = nullptr;
  hip::Event end_ = nullptr;
};

class HipBackend final : public Backend {
 public:
  explicit HipBackend(int ordinal)
      : Backend(nameOfGpu(kFirstHipDevice + ordinal)),
        ordinal_(ordinal),
        architecture_(amd::architectureNamed(amd::deviceArchitecture(ordinal))),
        units_(amd::deviceAttribute(ordinal, hip::kMultiprocessorCount)) {
    residentWarps = units_ * architecture_.wavesPerUnit;
  }

  std::unique_ptr<Executable> compile(CompileJob job) const override {
    return std::make_unique<HipExecutable>(*this, ordinal_, std::move(job));
  }

  std::string architecture() const override { return std::string(architecture_.name); }

  std::string model() const override {
    return strf("{}, {} multiprocessors, {}", amd::deviceName(ordinal_), units_, architecture_.name);
  }

  std::unique_ptr<Workbench> workbench(void* stream) const override {
    return amd::isCapturing(ordinal_, stream) ? nullptr : std::make_unique<HipWorkbench>(ordinal_, stream);
  }

  bool reachesHostAddress(uint64_t address) const override {
    const amd::DeviceScope scope(ordinal_);
    void* const host = reinterpret_cast<void*>(address);
    void* mapped = nullptr;
    return hip::succeeded(api().mappedAddress(&mapped, host, 0)) && mapped == host;
  }

 private:
  int ordinal_;
  const amd::Architecture& architecture_;
  int units_;
};

}  // namespace

std::unique_ptr<Backend> makeHipBackend(int ordinal) { return std::make_unique<HipBackend>(ordinal); }

}  // namespace tilework::runtime
