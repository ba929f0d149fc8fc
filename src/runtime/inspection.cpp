#include "runtime/inspection.h"

#include <mutex>
#include <optional>

#include "amd/device.h"
#include "nvidia/architectures.h"
#include "nvidia/driver.h"
#include "runtime/simulated_check.h"
#include "runtime/targets.h"
#include "support/error.h"

namespace tilework::runtime {
namespace {

namespace cuda = nvidia::cuda;

[[noreturn]] void refuseCapture() {
  userError("capturing",
            "a launch that is checked or interpreted runs on the host, and cannot be part of a CUDA graph");
}

check::RemoteMemory memoryOnAmd(int ordinal, void* stream) {
  if (amd::isCapturing(ordinal, stream)) refuseCapture();
  const auto copy = [=](uint64_t to, uint64_t from, uint64_t bytes) {
    amd::copyAndWait(ordinal, to, from, bytes, stream);
  };
  const auto allocationAt = [](uint64_t address) -> std::optional<check::Range> {
    void* start = nullptr;
    size_t bytes = 0;
    if (!amd::hip::succeeded(amd::hip::api().allocationAt(&start, &bytes, reinterpret_cast<void*>(address))))
      return std::nullopt;
    return check::Range{reinterpret_cast<uint64_t>(start), reinterpret_cast<uint64_t>(start) + bytes};
  };
  return {copy, allocationAt};
}

check::RemoteMemory memoryBehind(cuda::Stream stream) {
  int status = cuda::kNotCapturing;
  cuda::check(cuda::api().captureStatus(stream, &status), "describe the stream");
  if (status != cuda::kNotCapturing) refuseCapture();
  const auto copy = [stream](uint64_t to, uint64_t from, uint64_t bytes) {
    cuda::check(cuda::api().copy(to, from, bytes, stream), "copy an argument");
    cuda::check(cuda::api().waitForStream(stream), "copy an argument");
  };
  const auto allocationAt = [](uint64_t address) -> std::optional<check::Range> {
    cuda::Address start = 0;
    size_t bytes = 0;
    if (cuda::api().pointerAttribute(&start, cuda::kPointerRangeStart, address) != cuda::kSuccess ||
        cuda::api().pointerAttribute(&bytes, cuda::kPointerRangeBytes, address) != cuda::kSuccess) {
      return std::nullopt;
    }
    return check::Range{start, start + bytes};
  };
  return {copy, allocationAt};
}

class Inspected final : public Executable {
 public:
  Inspected(ir::Function function, InspectionMode mode, const nvidia::Device* device, int hipDevice,
            std::unique_ptr<Executable> simulated)
      : function_(std::move(function)),
        mode_(mode),
        device_(device),
        hipDevice_(hipDevice),
        simulated_(std::move(simulated)) {}

  bool launch(const Launch& launch) const override {
    TW_CHECK(launch.inspection != nullptr);
    const Inspection& inspection = *launch.inspection;
    check::Options options{
        .reports = mode_ != InspectionMode::Interpret, .findsNans = inspection.findsNans, .probe = inspection.probe};
    if (launch.poll) options.poll = launch.poll;
    std::optional<nvidia::ContextScope> scope;
    if (device_ != nullptr) {
      scope.emplace(*device_);
      options.remote = memoryBehind(launch.stream);
    }
    if (hipDevice_ >= 0) options.remote = memoryOnAmd(hipDevice_, launch.stream);
    std::vector<check::Finding> findings;
    try {
      if (!simulated_) {
        check::run(function_, launch.grid, argumentsOf(launch), options, findings);
      } else if (!checkBySimulating(*simulated_, launch, options.remote, findings)) {
        return false;
      }
    } catch (const Error&) {
      if (options.reports) inspection.report(function_, launch, findings);
      throw;
    }
    if (options.reports) inspection.report(function_, launch, findings);
    return true;
  }

 private:
  std::vector<check::Argument> argumentsOf(const Launch& launch) const {
    std::vector<check::Argument> arguments;
    for (const Argument& given : launch.arguments) {
      const auto layout = launch.inspection->layouts.find(function_.parameters[arguments.size()].name);
      check::Argument& argument = arguments.emplace_back(
          check::Argument{.bits = given.bits, .elementBytes = given.elementBytes, .writable = given.writable});
      if (given.extent != Extent::Unknown) argument.storage = {given.begin, given.end};
      if (layout != launch.inspection->layouts.end()) argument.layout = layout->second;
    }
    return arguments;
  }

  ir::Function function_;
  InspectionMode mode_;
  const nvidia::Device* device_;  ///< Null unless the memory is on NVIDIA's GPU.
  int hipDevice_;                 ///< -1 unless it is on AMD's.
  std::unique_ptr<Executable> simulated_;
};

/// The checker's speed says nothing of a config. All take equally long, and too long for a second round of trials.
class UntimedWorkbench final : public Workbench {
 public:
  explicit UntimedWorkbench(std::unique_ptr<Workbench> real) : real_(std::move(real)) {}

  uint64_t allocate(size_t bytes) override { return real_->allocate(bytes); }
  void copy(uint64_t to, uint64_t from, size_t bytes) override { real_->copy(to, from, bytes); }

  double secondsOf(const std::function<void()>& launch) override {
    constexpr double kAnHour = 3600;
    launch();
    return kAnHour;
  }

 private:
  std::unique_ptr<Workbench> real_;
};

class InspectingBackend final : public Backend {
 public:
  InspectingBackend(const Backend& place, InspectionMode mode)
      : Backend(mode == InspectionMode::Interpret ? "interpreter" : "checker"), place_(place), mode_(mode) {
    constexpr std::string_view kGpu = "cuda:";
    if (place.name().starts_with(kGpu)) device_.emplace(std::stoi(place.name().substr(kGpu.size())));
    constexpr std::string_view kAmdGpu = "hip:";
    if (place.name().starts_with(kAmdGpu)) hipDevice_ = std::stoi(place.name().substr(kAmdGpu.size()));
  }

  std::string architecture() const override { return mode_ == InspectionMode::Simulate ? place_.architecture() : ""; }

  std::unique_ptr<Executable> compile(CompileJob job) const override {
    std::unique_ptr<Executable> simulated;
    if (mode_ == InspectionMode::Simulate)
      simulated = hostBackendNamed(std::string(nvidia::architectureNamed(architecture()).name)).compile(job);
    return std::make_unique<Inspected>(std::move(job.function), mode_, device_ ? &*device_ : nullptr, hipDevice_,
                                       std::move(simulated));
  }

  std::unique_ptr<Workbench> workbench(void* stream) const override {
    std::unique_ptr<Workbench> real = mode_ == InspectionMode::Interpret ? nullptr : place_.workbench(stream);
    return real ? std::make_unique<UntimedWorkbench>(std::move(real)) : nullptr;
  }

 private:
  const Backend& place_;
  InspectionMode mode_;
  std::optional<nvidia::Device> device_;
  int hipDevice_ = -1;
};

}  // namespace

const Backend& inspectingBackend(const Backend& place, InspectionMode mode) {
  static std::mutex mutex;
  // Never destroyed, like every back end.
  static auto& backends = *new std::map<std::pair<const Backend*, InspectionMode>, InspectingBackend>;
  const std::lock_guard lock(mutex);
  return backends.try_emplace({&place, mode}, place, mode).first->second;
}

}  // namespace tilework::runtime
