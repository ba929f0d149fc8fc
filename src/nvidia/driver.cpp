#include "nvidia/driver.h"

#include <array>

#include "support/error.h"
#include "support/stopwatch.h"

namespace tilework::nvidia {
namespace {

using cuda::api;
using cuda::check;

int driverVersion() {
  int version = 0;
  check(api().version(&version), "tell its version");
  return version;
}

cuda::Module assembleInDriver(const std::string& ptx, Assembly& assembly) {
  const Stopwatch watch;
  constexpr size_t kLogBytes = 16384;
  std::vector<char> info(kLogBytes + 1);
  std::vector<char> errors(kLogBytes + 1);
  const auto number = [](uintptr_t value) { return reinterpret_cast<void*>(value); };
  std::array options{cuda::kJitInfoLog,       cuda::kJitInfoLogBytes, cuda::kJitErrorLog,
                     cuda::kJitErrorLogBytes, cuda::kJitVerbose,      cuda::kJitLineInfo};
  std::array<void*, 6> values{info.data(), number(kLogBytes), errors.data(), number(kLogBytes), number(1), number(1)};
  cuda::Module module = nullptr;
  const cuda::Result result = api().loadModule(&module, ptx.c_str(), options.size(), options.data(), values.data());
  if (result != cuda::kSuccess && errors.front()) {
    fail(ErrorKind::Environment, "assembler-failed", "the driver could not assemble the kernel\n{}", errors.data());
  }
  check(result, "load a kernel");

  const int version = driverVersion();
  assembly = {.assembler = strf("driver (CUDA {}.{})", version / 1000, version % 1000 / 10), .log = info.data()};
  readLog(assembly);
  assembly.seconds = watch.seconds();
  return module;
}

int attributeOf(cuda::Function function, int which) {
  int value = 0;
  check(api().functionAttribute(&value, which, function), "describe a kernel");
  return value;
}

void checkLimits(const Device& device, cuda::Function function, const gpu::LaunchRecipe& recipe) {
  const int shared = recipe.sharedBytes + attributeOf(function, cuda::kFunctionStaticShared);
  if (const int limit = device.attribute(cuda::kMaxSharedBytes); shared > limit) {
    fail(ErrorKind::Limit, "device-limit", "the kernel needs {} bytes of shared memory and the device has {}", shared,
         limit);
  }
  if (const int limit = attributeOf(function, cuda::kFunctionMaxThreads); recipe.threads > limit) {
    fail(ErrorKind::Limit, "device-limit", "the kernel needs {} threads and the device has registers for {}",
         recipe.threads, limit);
  }
}

int mapElementType(int bytes) {
  switch (bytes) {
    case 1: return cuda::kMapUInt8;
    case 2: return cuda::kMapUInt16;
    case 4: return cuda::kMapUInt32;
    case 8: return cuda::kMapUInt64;
    default: internalError("a tensor map cannot have elements of {} bytes", bytes);
  }
}

int mapSwizzle(int bytes) {
  switch (bytes) {
    case 0: return cuda::kMapNoSwizzle;
    case 32: return cuda::kMapSwizzle32;
    case 64: return cuda::kMapSwizzle64;
    case 128: return cuda::kMapSwizzle128;
    default: internalError("a tensor map cannot have a swizzle of {} bytes", bytes);
  }
}

}  // namespace

Device::Device(int ordinal) { check(api().device(&handle_, ordinal), "find the device"); }

int Device::attribute(int which) const {
  int value = 0;
  check(api().deviceAttribute(&value, which, handle_), "describe the device");
  return value;
}

cuda::Context Device::primaryContext() const {
  const std::lock_guard lock(mutex_);
  if (!primary_) check(api().retainPrimaryContext(&primary_, handle_), "open the device");
  return primary_;
}

ContextScope::ContextScope(const Device& device) {
  const cuda::Api& driver = api();
  check(driver.currentContext(&context_), "tell the current context");
  int current = -1;
  if (context_ && driver.currentDevice(&current) == cuda::kSuccess && current == device.handle_) return;
  context_ = device.primaryContext();
  check(driver.pushContext(context_), "enter the device's context");
  entered_ = true;
}

ContextScope::~ContextScope() {
  if (entered_) api().popContext(&context_);
}

LoadedKernel loadKernel(const Device& device, const Program& program, Assembly& assembly) {
  const OutsideCapture outsideCapture;
  cuda::Module module = nullptr;
  if (assembly.cubin.empty() ||
      api().loadModule(&module, assembly.cubin.data(), 0, nullptr, nullptr) != cuda::kSuccess) {
    module = assembleInDriver(program.ptx, assembly);
  }
  LoadedKernel kernel;
  check(api().moduleFunction(&kernel.function, module, program.entry.c_str()), "find a kernel in its module");
  // The driver's own cache gives no log.
  assembly.registers = attributeOf(kernel.function, cuda::kFunctionRegisters);

  const gpu::LaunchRecipe& recipe = program.recipe;
  checkLimits(device, kernel.function, recipe);
  check(api().setFunctionAttribute(kernel.function, cuda::kFunctionDynamicShared, recipe.sharedBytes),
        "reserve shared memory");
  int perMultiprocessor = 0;
  check(api().residentBlocks(&perMultiprocessor, kernel.function, recipe.threads, recipe.sharedBytes),
        "compute a kernel's occupancy");
  if (perMultiprocessor == 0) fail(ErrorKind::Limit, "device-limit", "the kernel does not fit on a multiprocessor");
  kernel.residentBlocks = perMultiprocessor * device.attribute(cuda::kMultiprocessorCount);
  constexpr int kFirstToCaptureEarlyStarts = 12030;
  kernel.startsEarly = recipe.awaitsEarlierLaunch && driverVersion() >= kFirstToCaptureEarlyStarts;
  return kernel;
}

void orderStreams(const Device& device, cuda::Stream earlier, cuda::Stream later) {
  const ContextScope scope(device);
  cuda::Event event = nullptr;
  check(api().createEvent(&event, cuda::kEventWithoutTiming), "create an event");
  cuda::Result result = api().recordEvent(event, earlier);
  if (result == cuda::kSuccess) result = api().makeStreamWait(later, event, 0);
  api().destroyEvent(event);
  check(result, "make one stream wait for another");
}

void waitForStream(const Device& device, cuda::Stream stream) {
  const ContextScope scope(device);
  check(api().waitForStream(stream), "finish a launch");
}

bool encodeTensorMap(const TensorMapFields& fields, EncodedTensorMap& map) {
  static constexpr std::array<uint32_t, kMaxTensorMapRank> kEveryElement{1, 1, 1, 1, 1};
  // The driver takes no stride for the innermost dimension.
  const cuda::Result result = api().encodeTensorMap(
      &map, mapElementType(fields.elementBytes), fields.rank, reinterpret_cast<void*>(fields.address),
      fields.extents.data(), fields.strides.data() + 1, fields.box.data(), kEveryElement.data(), cuda::kMapNoInterleave,
      mapSwizzle(fields.swizzleBytes), cuda::kMapPromote128, cuda::kMapZeroFill);
  if (result == cuda::kInvalidValue) return false;
  check(result, "encode a tensor map");
  return true;
}

}  // namespace tilework::nvidia
