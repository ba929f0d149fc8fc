#include "runtime/targets.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "amd/architectures.h"
#include "nvidia/architectures.h"
#include "nvidia/driver_api.h"
#include "support/error.h"

namespace tilework::runtime {
namespace {

// Back ends are never destroyed, since other threads may still be launching while the process exits.
const auto& hostBackends() {
  // Never destroyed, since other threads may launch while the process exits.
  static const auto& backends = *[] {
    auto* all = new std::vector{makeCpuBackend().release(), makeInterpreterBackend().release()};
    for (const nvidia::Architecture& gpu : nvidia::knownArchitectures())
      all->push_back(makeSimulatorBackend(std::string(gpu.name)).release());
    for (const amd::Architecture& gpu : amd::knownArchitectures())
      all->push_back(makeAmdSimulatorBackend(std::string(gpu.name)).release());
    return all;
  }();
  return backends;
}

std::atomic<const Backend*> selected = nullptr;

}  // namespace

std::vector<std::string> hostTargetNames() {
  std::vector<std::string> names;
  for (const Backend* backend : hostBackends()) names.push_back(backend->name());
  return names;
}

const Backend& hostBackendNamed(const std::string& name) {
  for (const Backend* backend : hostBackends()) {
    if (backend->name() == name) return *backend;
  }
  userError("unknown-target", "there is no target '{}' for host arrays; choose from {}", name,
            join(hostTargetNames(), ", "));
}

const Backend& hostBackend() {
  if (const Backend* backend = selected) return *backend;
  const std::string name = environmentVariable("TILEWORK_TARGET");
  selectHostBackend(name.empty() ? *hostBackends().front() : hostBackendNamed(name));
  return *selected;
}

void selectHostBackend(const Backend& backend) { selected = &backend; }

const Backend& explicitBackend(const Backend& usual) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): back ends live as long as the process
  if (usual.architecture().starts_with("sm_")) return usual;
  if (std::ranges::count(hostBackends(), &usual) == 0)
    userError("unsupported-gpu", "Gluon kernels need one of NVIDIA's GPUs, and these arrays are on {}", usual.name());
  return hostBackendNamed(std::string(nvidia::knownArchitectures().front().name));
}

int cudaDeviceCount() {
  try {
    int count = 0;
    nvidia::cuda::check(nvidia::cuda::api().deviceCount(&count), "count the devices");
    return count;
  } catch (const Error&) {
    return 0;
  }
}

const Backend& cudaBackend(int ordinal) {
  if (ordinal >= kFirstHipDevice) userError("unknown-target", "there is no GPU {}", ordinal);
  return gpuBackend(ordinal);
}

const Backend& gpuBackend(int device) {
  static std::array<std::atomic<const Backend*>, size_t{2} * kFirstHipDevice> backends;
  static std::mutex mutex;
  if (device < 0 || device >= std::ssize(backends)) userError("unknown-target", "there is no GPU {}", device);
  if (const Backend* backend = backends[device]) return *backend;
  const std::lock_guard lock(mutex);
  if (!backends[device])
    backends[device] =
        (device < kFirstHipDevice ? makeCudaBackend(device) : makeHipBackend(device - kFirstHipDevice)).release();
  return *backends[device];
}

std::string nameOfGpu(int device) {
  return device < kFirstHipDevice ? strf("cuda:{}", device) : strf("hip:{}", device - kFirstHipDevice);
}

}  // namespace tilework::runtime
