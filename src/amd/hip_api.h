// The part of HIP's runtime that we call, declared here so that the build needs no ROCm.
#pragma once

#include <array>
#include <cstddef>

namespace tilework::amd::hip {

using Result = int;
using Module = struct HipModule*;
using Function = struct HipFunction*;
using Event = struct HipEvent*;
using Stream = void*;

// Each constant is followed by its name in hip_runtime_api.h, against which a test checks it.
inline constexpr int kSuccess = 0;                      // hipSuccess
inline constexpr int kOutOfMemory = 2;                  // hipErrorOutOfMemory
inline constexpr int kLaunchOutOfResources = 701;       // hipErrorLaunchOutOfResources
inline constexpr int kCooperativeLaunchTooLarge = 720;  // hipErrorCooperativeLaunchTooLarge
inline constexpr int kMultiprocessorCount = 63;         // hipDeviceAttributeMultiprocessorCount
inline constexpr int kCopyByAddress = 4;                // hipMemcpyDefault
inline constexpr int kCaptureRelaxed = 2;               // hipStreamCaptureModeRelaxed
inline constexpr int kNotCapturing = 0;                 // hipStreamCaptureStatusNone
inline constexpr int kEventWithoutTiming = 2;           // hipEventDisableTiming

/// hipDeviceProp_tR0600, whose layout its name fixes.
struct alignas(8) Properties {
  std::array<char, 256> name;
  std::array<char, 904> before;
  std::array<char, 256> architecture;  ///< Such as "gfx942:sramecc+:xnack-".
  std::array<char, 56> after;
};

// clang-format off
/// X(our name, the library's symbol, parameters). Each returns a Result. Enumerations are passed as int.
#define TW_HIP_FUNCTIONS(X)                                                                                    \
  X(takeLastError, hipGetLastError, ())                                                                        \
  X(deviceCount, hipGetDeviceCount, (int*))                                                                    \
  X(currentDevice, hipGetDevice, (int*))                                                                       \
  X(selectDevice, hipSetDevice, (int))                                                                         \
  X(deviceProperties, hipGetDevicePropertiesR0600, (Properties*, int))                                         \
  X(deviceAttribute, hipDeviceGetAttribute, (int*, int, int))                                                  \
  X(loadModule, hipModuleLoadData, (Module*, const void*))                                                     \
  X(moduleFunction, hipModuleGetFunction, (Function*, Module, const char*))                                    \
  X(launch, hipModuleLaunchKernel,                                                                             \
    (Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**, void**))  \
  X(launchCooperatively, hipModuleLaunchCooperativeKernel,                                                     \
    (Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**))          \
  X(exchangeCaptureMode, hipThreadExchangeStreamCaptureMode, (int*))                                           \
  X(captureStatus, hipStreamIsCapturing, (Stream, int*))                                                       \
  X(waitForStream, hipStreamSynchronize, (Stream))                                                             \
  X(makeStreamWait, hipStreamWaitEvent, (Stream, Event, unsigned))                                             \
  X(mappedAddress, hipHostGetDevicePointer, (void**, void*, unsigned))                                         \
  X(allocationAt, hipMemGetAddressRange, (void**, size_t*, void*))                                             \
  X(allocate, hipMalloc, (void**, size_t))                                                                     \
  X(free, hipFree, (void*))                                                                                    \
  X(copy, hipMemcpyAsync, (void*, const void*, size_t, int, Stream))                                           \
  X(fillWords, hipMemsetD32Async, (void*, int, size_t, Stream))                                                \
  X(createEvent, hipEventCreateWithFlags, (Event*, unsigned))                                                  \
  X(destroyEvent, hipEventDestroy, (Event))                                                                    \
  X(recordEvent, hipEventRecord, (Event, Stream))                                                              \
  X(waitForEvent, hipEventSynchronize, (Event))                                                                \
  X(millisecondsBetween, hipEventElapsedTime, (float*, Event, Event))
// clang-format on

struct Api {
#define TW_DECLARE(name, symbol, parameters) Result(*name) parameters = nullptr;  // NOLINT(bugprone-macro-parentheses)
  TW_HIP_FUNCTIONS(TW_DECLARE)
#undef TW_DECLARE
  const char* (*errorString)(Result) = nullptr;
};

/// Loads the runtime at the first call: the one that the process already has, if any. Throws "no-driver".
const Api& api();

/// For a call that may fail. HIP would remember the failure, and PyTorch take it for one of its own.
bool succeeded(Result result);

[[noreturn]] void reportFailure(Result result, const char* action);

/// `action` completes "HIP could not ...".
inline void check(Result result, const char* action) {
  if (result != kSuccess) reportFailure(result, action);
}

}  // namespace tilework::amd::hip
