// A stand-in for libcuda with two Hopper devices. It checks each call and logs those that matter. It runs nothing
// itself, but hands kernels that were loaded from files to `mock_runner`.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Tests read and set these.
char mock_log[1 << 16];
int mock_capturing, mock_refuses_cubins, mock_is_full, mock_shared_limit = 232448;
void* mock_pinned;
size_t mock_copied_bytes, mock_range_bytes;
CUdeviceptr mock_range_start;
int (*mock_runner)(const char* path, const char* name, unsigned* grid, unsigned threads, unsigned shared,
                   void** parameters);

struct CUctx_st {
  CUdevice device;
};
struct CUfunc_st {
  CUcontext context;
  int dynamicShared;
  char *path, *name;
};

struct CUevent_st {
  float milliseconds;
  CUstream stream;
};

static struct CUctx_st primary[2] = {{0}, {1}};
static _Thread_local CUcontext stack[8];
static _Thread_local int depth;
static _Thread_local CUstreamCaptureMode mode;

#define LOG(...) snprintf(mock_log + strlen(mock_log), sizeof mock_log - strlen(mock_log), __VA_ARGS__)
#define REQUIRE(condition, error) \
  if (!(condition)) return error
// Tests set this bit in addresses that only the driver may reach.
#define ON_HOST(address) ((void*)((address) & ~(1ULL << 62)))
#define NEEDS_CONTEXT REQUIRE(stack[depth], CUDA_ERROR_INVALID_CONTEXT)
#define UNSAFE_IN_CAPTURE \
  REQUIRE(!mock_capturing || mode == CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
#define DONE(effect) return (effect), CUDA_SUCCESS

// clang-format off
CUresult cuInit(unsigned flags) { DONE(0); }
CUresult cuGetErrorName(CUresult error, const char** name) { DONE(*name = "MOCK_ERROR"); }
CUresult cuGetErrorString(CUresult error, const char** text) { DONE(*text = "refused"); }
CUresult cuDriverGetVersion(int* version) { DONE(*version = 12080); }
CUresult cuDeviceGetCount(int* count) { DONE(*count = 2); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { REQUIRE(ordinal < 2, CUDA_ERROR_INVALID_DEVICE); DONE(*device = ordinal); }
CUresult cuDeviceGetName(char* name, int size, CUdevice device) { DONE(snprintf(name, size, "Mock H100")); }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) { DONE(*context = &primary[device]); }
CUresult cuCtxGetCurrent(CUcontext* context) { DONE(*context = stack[depth]); }
CUresult cuCtxGetDevice(CUdevice* device) { NEEDS_CONTEXT; DONE(*device = stack[depth]->device); }
CUresult cuCtxPushCurrent(CUcontext context) { DONE(stack[++depth] = context); }
CUresult cuCtxPopCurrent(CUcontext* context) { NEEDS_CONTEXT; DONE(*context = stack[depth--]); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) { *function = (CUfunction)module; DONE((*function)->name = strdup(name)); }
CUresult cuModuleUnload(CUmodule module) { DONE(0); }
CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) { DONE(0); }
CUresult cuCtxSetCurrent(CUcontext context) { DONE(stack[depth] = context); }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) { NEEDS_CONTEXT; DONE(*status = mock_capturing); }
CUresult cuStreamSynchronize(CUstream stream) { REQUIRE(!mock_capturing, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED); DONE(LOG("host waits for %zu\n", (size_t)stream)); }
CUresult cuMemFree(CUdeviceptr address) { NEEDS_CONTEXT; LOG("free\n"); DONE(free((void*)address)); }
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) { LOG("flush\n"); DONE(memset((void*)to, value, 4 * count)); }
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) { mock_copied_bytes += bytes; DONE(memcpy(ON_HOST(to), ON_HOST(from), bytes)); }
CUresult cuEventCreate(CUevent* event, unsigned flags) { NEEDS_CONTEXT; DONE(*event = malloc(sizeof **event)); }
CUresult cuEventDestroy(CUevent event) { DONE(free(event)); }
CUresult cuEventSynchronize(CUevent event) { DONE(0); }
CUresult cuEventElapsedTime(float* elapsed, CUevent start, CUevent end) { DONE(*elapsed = end->milliseconds - start->milliseconds); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) { NEEDS_CONTEXT; DONE(LOG("stream %zu waits for %zu\n", (size_t)stream, (size_t)event->stream)); }
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads, size_t shared) { DONE(*blocks = shared <= function->dynamicShared); }
// clang-format on

// Drivers keep the first version beside the one that recent headers select.
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* elapsed, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(elapsed, start, end);
}
#endif

// A launch takes a microsecond for each thread of a block.
static float milliseconds;
CUresult cuEventRecord(CUevent event, CUstream stream) { DONE((*event = (struct CUevent_st){milliseconds, stream})); }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: DONE(*value = 9);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: DONE(*value = 0);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: DONE(*value = 5);
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK: DONE(*value = 65536);
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: DONE(*value = 32);
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: DONE(*value = 1500000);
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: DONE(*value = 2000000);
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: DONE(*value = 4096);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: DONE(*value = 233472);
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: DONE(*value = 4096);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: DONE(*value = mock_shared_limit);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* other) {
  const CUstreamCaptureMode previous = mode;
  mode = *other;
  DONE(*other = previous);
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  NEEDS_CONTEXT;
  UNSAFE_IN_CAPTURE;
  const int isCubin = memcmp(image, "\177ELF", 4) == 0;
  REQUIRE(isCubin ? !mock_refuses_cubins : strstr(image, ".entry") != NULL, CUDA_ERROR_INVALID_IMAGE);
  for (unsigned i = 0; i < count; ++i) {
    if (options[i] == CU_JIT_INFO_LOG_BUFFER) strcpy(values[i], "8 bytes spill stores");
  }
  LOG("load %s device=%d\n", isCubin ? "cubin" : "ptx", stack[depth]->device);
  CUfunction function = malloc(sizeof *function);
  *function = (struct CUfunc_st){stack[depth], 48 * 1024};
  DONE(*module = (CUmodule)function);
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  char start[5] = {0};
  FILE* file = fopen(path, "rb");
  REQUIRE(file && fread(start, 1, 4, file) == 4 && fclose(file) == 0, CUDA_ERROR_FILE_NOT_FOUND);
  const CUresult result = cuModuleLoadDataEx(module, start, 0, NULL, NULL);
  if (result == CUDA_SUCCESS) ((CUfunction)*module)->path = strdup(path);
  return result;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: DONE(*value = 512);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: DONE(*value = 0);
    case CU_FUNC_ATTRIBUTE_NUM_REGS: DONE(*value = 77);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE);
  DONE(function->dynamicShared = value);
}

// Adds 1 to the first byte of the first argument, so that tests can count launches.
CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned threadsY,
                        unsigned threadsZ, unsigned shared, CUstream stream, void** parameters, void** extra) {
  REQUIRE(function->context == stack[depth], CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(x * y * z > 0 && threadsY * threadsZ == 1 && shared <= function->dynamicShared, CUDA_ERROR_INVALID_VALUE);
  if (function->path) {
    const int failed = mock_runner(function->path, function->name, (unsigned[]){x, y, z}, threads, shared, parameters);
    return failed ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
  }
  LOG("launch device=%d grid=%u,%u,%u threads=%u stream=%zu\n", stack[depth]->device, x, y, z, threads, (size_t)stream);
  milliseconds += threads / 1e3f;
  DONE(++**(char**)parameters[0]);
}

int mock_started_early;

CUresult cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction function, void** parameters, void** extra) {
  mock_started_early = c->numAttrs == 1 && c->attrs->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
                       c->attrs->value.programmaticStreamSerializationAllowed == 1;
  return cuLaunchKernel(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ,
                        c->sharedMemBytes, c->hStream, parameters, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned threads,
                                   unsigned threadsY, unsigned threadsZ, unsigned shared, CUstream stream,
                                   void** parameters) {
  LOG("cooperative ");
  return cuLaunchKernel(function, x, y, z, threads, threadsY, threadsZ, shared, stream, parameters, NULL);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  REQUIRE((size_t)map % 64 == 0 && (size_t)address % 16 == 0 && !interleave && !fill, CUDA_ERROR_INVALID_VALUE);
  for (unsigned axis = 0; axis < rank; ++axis) {
    REQUIRE(extents[axis] && box[axis] && box[axis] <= 256 && steps[axis] == 1, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(axis == 0 || (strides[axis - 1] % 16 == 0 && strides[axis - 1] >> 40 == 0), CUDA_ERROR_INVALID_VALUE);
  }
  LOG("map type=%d", type);
  for (unsigned axis = 0; axis < rank; ++axis) LOG(" %d/%d", (int)extents[axis], axis ? (int)strides[axis - 1] : 0);
  DONE(LOG("\n"));
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const int isInRange = address - mock_range_start < mock_range_bytes;
  if (isInRange && attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) DONE(*(CUdeviceptr*)value = mock_range_start);
  if (isInRange && attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE) DONE(*(size_t*)value = mock_range_bytes);
  REQUIRE(attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER && ((void*)address == mock_pinned || mock_runner),
          CUDA_ERROR_INVALID_VALUE);
  DONE(*(CUdeviceptr*)value = address);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  NEEDS_CONTEXT;
  REQUIRE(!mock_is_full, CUDA_ERROR_OUT_OF_MEMORY);
  LOG("allocate\n");
  DONE(*address = (CUdeviceptr)malloc(bytes));
}
