#include "runtime/targets.h"

#include <array>
#include <atomic>
#include <mutex>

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
  static std::array<std::atomic<const Backend*>, 256> backends;
  static std::mutex mutex;
  if (ordinal < 0 || ordinal >= std::ssize(backends)) userError("unknown-target", "there is no GPU {}", ordinal);
  if (const Backend* backend = backends[ordinal]) return *backend;
  const std::lock_guard lock(mutex);
  if (!backends[ordinal]) backends[ordinal] = makeCudaBackend(ordinal).release();
  return *backends[ordinal];
}

}  // namespace tilework::runtime
