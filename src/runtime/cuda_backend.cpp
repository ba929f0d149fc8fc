#include <cstdlib>

#include "nvidia/driver.h"
#include "runtime/cuda_executable.h"
#include "runtime/gpu_program.h"
#include "runtime/launch_plan.h"
#include "runtime/targets.h"
#include "support/error.h"

namespace tilework::runtime {
namespace {

namespace cuda = nvidia::cuda;
using cuda::api;
using cuda::check;

class CudaWorkbench final : public Workbench {
 public:
  CudaWorkbench(const nvidia::Device& device, cuda::Stream stream)
      : scope_(device), stream_(stream), flushBytes_(size_t{2} * device.attribute(cuda::kL2Bytes)) {}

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
    if (!start_) flushBuffer_ = tryToAllocate(flushBytes_);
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
    const int capability = device_.capability();
    machine_ = device_.architecture();
    const std::string wanted = environmentVariable("TILEWORK_TARGET");
    const bool wantsOlder = wanted.starts_with("sm_") && std::atoi(wanted.c_str() + 3) < capability;
    architecture_ = wantsOlder && !wanted.ends_with('a') ? wanted : machine_;
    residentWarps =
        device_.attribute(cuda::kMultiprocessorCount) * nvidia::architectureNamed(machine_).warpsPerMultiprocessor;
  }

  std::unique_ptr<Executable> compile(CompileJob job) const override {
    std::vector<ir::Scalar> types = parameterTypes(job.function);
    Report report;
    nvidia::Program program = compileProgram(job, architecture_, report);
    nvidia::Assembly assembly = assembleIfKnown(job, program.ptx);
    report.spillBytes = assembly.spillBytes;
    report.registers = assembly.registers;
    auto result = makeCudaExecutable(device_, std::move(program), std::move(types), std::move(assembly),
                                     job.options.isCooperative);
    result->report = std::move(report);
    return result;
  }

  std::string architecture() const override { return architecture_; }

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

  bool endsInsideVector(uint64_t address) const override {
    const nvidia::ContextScope scope(device_);
    size_t bytes = 0;
    return api().pointerAttribute(&bytes, cuda::kPointerRangeBytes, address) == cuda::kSuccess && bytes % 16 != 0;
  }

 private:
  /// The driver assembles for a chip that is newer than ptxas.
  nvidia::Assembly assembleIfKnown(const CompileJob& job, const std::string& ptx) const {
    try {
      return assembleProgram(job, ptx, machine_).value_or(nvidia::Assembly{});
    } catch (const Error& error) {
      if (error.message().find("'gpu-name'") == std::string::npos) throw;
      return {};
    }
  }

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
