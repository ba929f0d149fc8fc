#include "amd/hip_api.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "support/error.h"

namespace tilework::amd::hip {
namespace {

/// PyTorch carries a runtime of its own, and a second one would know neither its streams nor its memory.
std::string loadedLibrary() {
  std::string path;
  const auto visit = [](dl_phdr_info* library, size_t, void* found) {
    if (std::string_view(library->dlpi_name).find("/libamdhip64") == std::string_view::npos) return 0;
    *static_cast<std::string*>(found) = library->dlpi_name;
    return 1;
  };
  dl_iterate_phdr(visit, &path);
  return path;
}

std::vector<std::string> placesToTry() {
  if (const char* setting = std::getenv("TILEWORK_LIBHIP"); setting && *setting) return {setting};
  if (const std::string loaded = loadedLibrary(); !loaded.empty()) return {loaded};
  std::vector<std::string> places{"libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so"};
  if (const char* root = std::getenv("ROCM_PATH"); root && *root)
    places.insert(places.begin(), strf("{}/lib/libamdhip64.so", root));
  return places;
}

void* openLibrary() {
  std::string failures;
  for (const std::string& place : placesToTry()) {
    if (void* library = dlopen(place.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    append(failures, "\n  {}", dlerror());
  }
  fail(ErrorKind::Environment, "no-driver",
       "AMD's HIP runtime was not found; install ROCm, or set TILEWORK_LIBHIP to the path of libamdhip64.so. Tried:{}",
       failures);
}

template <typename Pointer>
void find(void* library, const char* name, Pointer& function) {
  function = reinterpret_cast<Pointer>(dlsym(library, name));
  if (!function) fail(ErrorKind::Environment, "no-driver", "the HIP runtime lacks {}; ROCm 6 or later is needed", name);
}

Api load() {
  void* library = openLibrary();
  Api runtime;
#define TW_FIND(name, symbol, parameters) find(library, #symbol, runtime.name);
  TW_HIP_FUNCTIONS(TW_FIND)
#undef TW_FIND
  find(library, "hipGetErrorString", runtime.errorString);
  return runtime;
}

}  // namespace

const Api& api() {
  static const Api runtime = load();
  return runtime;
}

bool succeeded(Result result) {
  if (result != kSuccess) api().takeLastError();
  return result == kSuccess;
}

void reportFailure(Result result, const char* action) {
  api().takeLastError();
  const char* limit = result == kOutOfMemory || result == kLaunchOutOfResources ? "device-limit"
                      : result == kCooperativeLaunchTooLarge                    ? "grid-too-large"
                                                                                : nullptr;
  fail(limit ? ErrorKind::Limit : ErrorKind::Environment, limit ? limit : "driver-error", "HIP could not {}: {} ({})",
       action, api().errorString(result), result);
}

}  // namespace tilework::amd::hip
