// A stand-in for HIP's runtime, with two GPUs that share the host's memory. It is compiled against HIP's own header,
// runs no kernel, and logs what a test may want to know.
#define _GNU_SOURCE
#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEVICE_ONLY (1ULL << 62)  // The host faults on such an address, and copies take the bit off.

char mock_log[1 << 16];
char mock_architectures[2][64] = {"gfx942:sramecc+:xnack-", "gfx1100"};
int mock_capturing, mock_is_full, mock_last_error;
void* mock_pinned;
void (*mock_on_launch)(void** parameters);

static __thread int current;
static __thread hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;
static float clock_milliseconds;

struct ihipModule_t {
  int device;
  const char* image;
  size_t bytes;
};
struct ihipEvent_t {
  float milliseconds;
  hipStream_t stream;
};

static hipError_t note(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const size_t used = strlen(mock_log);
  vsnprintf(mock_log + used, sizeof mock_log - used, format, arguments);
  va_end(arguments);
  return hipSuccess;
}

static hipError_t refuse(hipError_t error) { return mock_last_error = error; }
static int is_absent(int device) { return device < 0 || device > 1; }
static int breaks_capture(void) { return mock_capturing && capture_mode != hipStreamCaptureModeRelaxed; }

hipError_t hipGetLastError(void) {
  const hipError_t error = mock_last_error;
  mock_last_error = hipSuccess;
  return error;
}
const char* hipGetErrorString(hipError_t error) {
  return error == hipErrorInvalidDevice ? "invalid device" : "refused";
}

hipError_t hipGetDeviceCount(int* count) { return *count = 2, hipSuccess; }
hipError_t hipGetDevice(int* device) { return *device = current, hipSuccess; }
hipError_t hipSetDevice(int device) {
  return is_absent(device) ? refuse(hipErrorInvalidDevice) : (current = device, hipSuccess);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  if (is_absent(device)) return refuse(hipErrorInvalidDevice);
  memset(properties, 0, sizeof *properties);
  strcpy(properties->name, "Mock Instinct");
  strcpy(properties->gcnArchName, mock_architectures[device]);
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t which, int device) {
  switch (which) {
    case hipDeviceAttributeMultiprocessorCount: return *value = 5, hipSuccess;
    case hipDeviceAttributeWarpSize: return *value = device == 0 ? 64 : 32, hipSuccess;
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return *value = 1 << 16, hipSuccess;
    case hipDeviceAttributeMaxRegistersPerBlock: return *value = 1 << 17, hipSuccess;
    case hipDeviceAttributeClockRate: return *value = 2100, hipSuccess;
    case hipDeviceAttributeMemoryClockRate: return *value = 1300, hipSuccess;
    case hipDeviceAttributeMemoryBusWidth: return *value = 8192, hipSuccess;
    default: return refuse(hipErrorInvalidValue);
  }
}

// It takes only a linked code object for the current device, whose processor the header's flags number.
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  const Elf64_Ehdr* header = image;
  if (breaks_capture()) return refuse(hipErrorStreamCaptureUnsupported);
  if (memcmp(image, ELFMAG, SELFMAG) != 0 || header->e_type != ET_DYN || header->e_machine != EM_AMDGPU)
    return refuse(hipErrorInvalidImage);
  if ((header->e_flags & 0xFF) != (current == 0 ? 0x4C : 0x41)) return refuse(hipErrorNoBinaryForGpu);
  *module = malloc(sizeof **module);
  **module = (struct ihipModule_t){current, image, header->e_shoff};
  return note("load device=%d\n", current);
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  char descriptor[256];
  const int length = snprintf(descriptor, sizeof descriptor, "%c%s.kd", 0, name);
  *function = (hipFunction_t)module;
  return memmem(module->image, module->bytes, descriptor, length + 1) ? hipSuccess : refuse(hipErrorNotFound);
}

// As HIP does, it learns the parameters' sizes from the code object's metadata.
static hipError_t launch(const char* kind, hipFunction_t function, const unsigned* grid, unsigned threads,
                         unsigned shared, hipStream_t stream, void** parameters) {
  const hipModule_t module = (hipModule_t)function;
  if (module->device != current) return refuse(hipErrorInvalidHandle);
  note("%s device=%d grid=%u,%u,%u threads=%u shared=%u parameters=", kind, current, grid[0], grid[1], grid[2], threads,
       shared);
  const char* end = module->image + module->bytes;
  void** parameter = parameters;
  for (const char* at = module->image; (at = memmem(at, end - at, "\xA5.size", 6)); at += 6) {
    unsigned long long bits = 0;
    memcpy(&bits, *parameter++, at[6]);
    note("%llu,", bits);
  }
  clock_milliseconds += threads;
  if (mock_on_launch) mock_on_launch(parameters);
  return note(" stream=%zu\n", (size_t)stream);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z, unsigned threads,
                                 unsigned height, unsigned depth, unsigned shared, hipStream_t stream,
                                 void** parameters, void** extra) {
  if (extra) return refuse(hipErrorInvalidValue);
  return launch("launch", function, (unsigned[]){x, y, z}, threads * height * depth, shared, stream, parameters);
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z,
                                            unsigned threads, unsigned height, unsigned depth, unsigned shared,
                                            hipStream_t stream, void** parameters) {
  if (x * y * z > 5) return refuse(hipErrorCooperativeLaunchTooLarge);
  return launch("cooperative", function, (unsigned[]){x, y, z}, threads * height * depth, shared, stream, parameters);
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  const hipStreamCaptureMode previous = capture_mode;
  capture_mode = *mode;
  return *mode = previous, hipSuccess;
}
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return *status = mock_capturing ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone, hipSuccess;
}
hipError_t hipStreamSynchronize(hipStream_t stream) { return note("host waits for %zu\n", (size_t)stream); }
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  return note("stream %zu waits for %zu\n", (size_t)stream, (size_t)event->stream);
}

hipError_t hipHostGetDevicePointer(void** mapped, void* host, unsigned flags) {
  return host == mock_pinned ? (*mapped = host, hipSuccess) : refuse(hipErrorInvalidValue);
}
hipError_t hipMemGetAddressRange(hipDeviceptr_t* start, size_t* bytes, hipDeviceptr_t address) {
  return refuse(hipErrorNotFound);
}

hipError_t hipMalloc(void** buffer, size_t bytes) {
  if (mock_is_full) return refuse(hipErrorOutOfMemory);
  *buffer = malloc(bytes);
  return note("allocate\n");
}
hipError_t hipFree(void* buffer) { return free(buffer), note("free\n"); }
hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  if (kind != hipMemcpyDefault) return refuse(hipErrorInvalidMemcpyDirection);
  memcpy((void*)((size_t)to & ~DEVICE_ONLY), (void*)((size_t)from & ~DEVICE_ONLY), bytes);
  return hipSuccess;
}
hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) { return note("flush\n"); }

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return *event = malloc(sizeof **event), hipSuccess;
}
hipError_t hipEventDestroy(hipEvent_t event) { return free(event), hipSuccess; }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return *event = (struct ihipEvent_t){clock_milliseconds, stream}, hipSuccess;
}
hipError_t hipEventSynchronize(hipEvent_t event) { return hipSuccess; }
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) {
  return *milliseconds = end->milliseconds - start->milliseconds, hipSuccess;
}
