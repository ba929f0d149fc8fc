#include "nvidia/driver_api.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "support/error.h"

namespace tilework::nvidia::cuda {
namespace {

void* openLibrary() {
  std::vector<const char*> places{"libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1",
                                  "/usr/lib/wsl/lib/libcuda.so.1", "/run/opengl-driver/lib/libcuda.so.1"};
  if (const char* setting = std::getenv("TILEWORK_LIBCUDA"); setting && *setting) places = {setting};
  std::string failures;
  for (const char* place : places) {
    if (void* library = dlopen(place, RTLD_NOW | RTLD_LOCAL)) return library;
    append(failures, "\n  {}", dlerror());
  }
  fail(ErrorKind::Environment, "no-driver",
       "NVIDIA's driver was not found; install it, or set TILEWORK_LIBCUDA to the path of libcuda.so.1. Tried:{}",
       failures);
}

void* findSymbol(void* library, const char* name) {
  if (void* symbol = dlsym(library, name)) return symbol;
  fail(ErrorKind::Environment, "no-driver", "NVIDIA's driver lacks {}; one for CUDA 12 or later is needed", name);
}

std::string describe(const Api& driver, Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (driver.errorName(result, &name) != kSuccess || driver.errorString(result, &text) != kSuccess) {
    return strf("error {}", result);
  }
  return strf("{} ({})", text, name);
}

Api load() {
  void* library = openLibrary();
  Api driver;
#define TW_FIND(name, symbol, parameters) \
  driver.name = reinterpret_cast<decltype(driver.name)>(findSymbol(library, #symbol));
  TW_CUDA_FUNCTIONS(TW_FIND)
#undef TW_FIND
  if (const Result result = driver.init(0); result != kSuccess) {
    fail(ErrorKind::Environment, "no-driver", "NVIDIA's driver did not start: {}", describe(driver, result));
  }
  return driver;
}

}  // namespace

const Api& api() {
  static const Api driver = load();
  return driver;
}

void reportFailure(Result result, const char* action) {
  const bool isLimit = result == kOutOfMemory || result == kLaunchOutOfResources;
  fail(isLimit ? ErrorKind::Limit : ErrorKind::Environment, isLimit ? "device-limit" : "driver-error",
       "the CUDA driver could not {}: {}", action, describe(api(), result));
}

}  // namespace tilework::nvidia::cuda
