// The part of CUDA's driver API that we call, declared here so that the build needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tilework::nvidia::cuda {

using Result = int;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Event = struct OpaqueEvent*;
using Stream = void*;
using Address = unsigned long long;

// Each constant is followed by its name in cuda.h, against which a test checks it.
inline constexpr int kSuccess = 0;                 // CUDA_SUCCESS
inline constexpr int kInvalidValue = 1;            // CUDA_ERROR_INVALID_VALUE
inline constexpr int kOutOfMemory = 2;             // CUDA_ERROR_OUT_OF_MEMORY
inline constexpr int kLaunchOutOfResources = 701;  // CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
inline constexpr int kMultiprocessorCount = 16;    // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
inline constexpr int kL2Bytes = 38;                // CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE
inline constexpr int kCapabilityMajor = 75;        // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
inline constexpr int kCapabilityMinor = 76;        // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
inline constexpr int kMaxSharedBytes = 97;         // CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
inline constexpr int kFunctionMaxThreads = 0;      // CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
inline constexpr int kFunctionStaticShared = 1;    // CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
inline constexpr int kFunctionRegisters = 4;       // CU_FUNC_ATTRIBUTE_NUM_REGS
inline constexpr int kFunctionDynamicShared = 8;   // CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
inline constexpr int kJitInfoLog = 3;              // CU_JIT_INFO_LOG_BUFFER
inline constexpr int kJitInfoLogBytes = 4;         // CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES
inline constexpr int kJitErrorLog = 5;             // CU_JIT_ERROR_LOG_BUFFER
inline constexpr int kJitErrorLogBytes = 6;        // CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
inline constexpr int kJitVerbose = 12;             // CU_JIT_LOG_VERBOSE
inline constexpr int kJitLineInfo = 13;            // CU_JIT_GENERATE_LINE_INFO
inline constexpr int kCaptureRelaxed = 2;          // CU_STREAM_CAPTURE_MODE_RELAXED
inline constexpr int kNotCapturing = 0;            // CU_STREAM_CAPTURE_STATUS_NONE
inline constexpr int kEventWithoutTiming = 2;      // CU_EVENT_DISABLE_TIMING
inline constexpr int kPointerOnDevice = 3;         // CU_POINTER_ATTRIBUTE_DEVICE_POINTER
inline constexpr int kPointerRangeStart = 11;      // CU_POINTER_ATTRIBUTE_RANGE_START_ADDR
inline constexpr int kPointerRangeBytes = 12;      // CU_POINTER_ATTRIBUTE_RANGE_SIZE
inline constexpr int kMapUInt8 = 0;                // CU_TENSOR_MAP_DATA_TYPE_UINT8
inline constexpr int kMapUInt16 = 1;               // CU_TENSOR_MAP_DATA_TYPE_UINT16
inline constexpr int kMapUInt32 = 2;               // CU_TENSOR_MAP_DATA_TYPE_UINT32
inline constexpr int kMapUInt64 = 4;               // CU_TENSOR_MAP_DATA_TYPE_UINT64
inline constexpr int kMapNoInterleave = 0;         // CU_TENSOR_MAP_INTERLEAVE_NONE
inline constexpr int kMapNoSwizzle = 0;            // CU_TENSOR_MAP_SWIZZLE_NONE
inline constexpr int kMapSwizzle32 = 1;            // CU_TENSOR_MAP_SWIZZLE_32B
inline constexpr int kMapSwizzle64 = 2;            // CU_TENSOR_MAP_SWIZZLE_64B
inline constexpr int kMapSwizzle128 = 3;           // CU_TENSOR_MAP_SWIZZLE_128B
inline constexpr int kMapPromote128 = 2;           // CU_TENSOR_MAP_L2_PROMOTION_L2_128B
inline constexpr int kMapZeroFill = 0;             // CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
inline constexpr int kMayStartEarly = 6;           // CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION

struct LaunchAttribute {
  int name = 0;
  alignas(8) std::array<int, 16> value{};
};

struct LaunchConfig {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned sharedBytes;
  Stream stream;
  const LaunchAttribute* attributes;
  unsigned attributeCount;
};

// clang-format off
/// X(our name, the library's symbol, parameters). Each returns a Result. Enumerations are passed as int.
#define TW_CUDA_FUNCTIONS(X)                                                                                      \
  X(init, cuInit, (unsigned))                                                                                     \
  X(errorName, cuGetErrorName, (Result, const char**))                                                            \
  X(errorString, cuGetErrorString, (Result, const char**))                                                        \
  X(version, cuDriverGetVersion, (int*))                                                                          \
  X(deviceCount, cuDeviceGetCount, (int*))                                                                        \
  X(device, cuDeviceGet, (int*, int))                                                                             \
  X(deviceName, cuDeviceGetName, (char*, int, int))                                                               \
  X(deviceAttribute, cuDeviceGetAttribute, (int*, int, int))                                                      \
  X(retainPrimaryContext, cuDevicePrimaryCtxRetain, (Context*, int))                                              \
  X(currentContext, cuCtxGetCurrent, (Context*))                                                                  \
  X(currentDevice, cuCtxGetDevice, (int*))                                                                        \
  X(pushContext, cuCtxPushCurrent_v2, (Context))                                                                  \
  X(popContext, cuCtxPopCurrent_v2, (Context*))                                                                   \
  X(loadModule, cuModuleLoadDataEx, (Module*, const void*, unsigned, int*, void**))                               \
  X(moduleFunction, cuModuleGetFunction, (Function*, Module, const char*))                                        \
  X(functionAttribute, cuFuncGetAttribute, (int*, int, Function))                                                 \
  X(setFunctionAttribute, cuFuncSetAttribute, (Function, int, int))                                               \
  X(residentBlocks, cuOccupancyMaxActiveBlocksPerMultiprocessor, (int*, Function, int, size_t))                   \
  X(launch, cuLaunchKernelEx, (const LaunchConfig*, Function, void**, void**))                                    \
  X(launchCooperatively, cuLaunchCooperativeKernel,                                                               \
    (Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**))             \
  X(encodeTensorMap, cuTensorMapEncodeTiled,                                                                      \
    (void*, int, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*, const uint32_t*, int, int,   \
     int, int))                                                                                                   \
  X(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode, (int*))                                               \
  X(captureStatus, cuStreamIsCapturing, (Stream, int*))                                                           \
  X(waitForStream, cuStreamSynchronize, (Stream))                                                                 \
  X(makeStreamWait, cuStreamWaitEvent, (Stream, Event, unsigned))                                                 \
  X(pointerAttribute, cuPointerGetAttribute, (void*, int, Address))                                               \
  X(allocate, cuMemAlloc_v2, (Address*, size_t))                                                                  \
  X(free, cuMemFree_v2, (Address))                                                                                \
  X(copy, cuMemcpyAsync, (Address, Address, size_t, Stream))                                                      \
  X(fillWords, cuMemsetD32Async, (Address, unsigned, size_t, Stream))                                             \
  X(createEvent, cuEventCreate, (Event*, unsigned))                                                               \
  X(destroyEvent, cuEventDestroy_v2, (Event))                                                                     \
  X(recordEvent, cuEventRecord, (Event, Stream))                                                                  \
  X(waitForEvent, cuEventSynchronize, (Event))                                                                    \
  X(millisecondsBetween, cuEventElapsedTime, (float*, Event, Event))
// clang-format on

struct Api {
#define TW_DECLARE(name, symbol, parameters) Result(*name) parameters = nullptr;  // NOLINT(bugprone-macro-parentheses)
  TW_CUDA_FUNCTIONS(TW_DECLARE)
#undef TW_DECLARE
};

/// Loads and starts the driver at the first call. Throws "no-driver", with the places tried.
const Api& api();

[[noreturn]] void reportFailure(Result result, const char* action);

/// `action` completes "the CUDA driver could not ...".
inline void check(Result result, const char* action) {
  if (result != kSuccess) reportFailure(result, action);
}

}  // namespace tilework::nvidia::cuda
