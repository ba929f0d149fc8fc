/* Tilework's C interface: loads Triton source, then compiles, tunes and launches its kernels. See docs/cpp.md.
 *
 * A function that can fail returns NULL, or an error that the caller frees. No exception leaves the library. Every
 * object may be used from several threads, and freed in any order. Later releases only add to this file.
 */
#ifndef TILEWORK_TILEWORK_H
#define TILEWORK_TILEWORK_H

/* NOLINTBEGIN(modernize-use-using, modernize-deprecated-headers) */
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define TW_API __attribute__((visibility("default")))
#else
#define TW_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** Such as "0.1.0". */
TW_API const char* tw_version(void);

/* Errors */

typedef struct tw_error tw_error;

/** Lower-case words joined by hyphens, such as "shape-mismatch", which never change. */
TW_API const char* tw_error_code(const tw_error* error);
/** The whole report, with the line of source that it is about. */
TW_API const char* tw_error_message(const tw_error* error);
/** Empty, and 0, if the error has no place. */
TW_API const char* tw_error_file(const tw_error* error);
TW_API int tw_error_line(const tw_error* error);
/** For a callback to return. */
TW_API tw_error* tw_error_new(const char* code, const char* message);
TW_API tw_error* tw_error_copy(const tw_error* error);
TW_API void tw_error_free(tw_error* error);

/** Warnings go to standard error while there is no handler. It may be called on any thread. */
TW_API void tw_set_warning_handler(void (*handler)(const char* message));

/* Types and arguments */

typedef uint16_t tw_type;
enum {
  TW_BOOL = 1,
  TW_INT8,
  TW_INT16,
  TW_INT32,
  TW_INT64,
  TW_UINT8,
  TW_UINT16,
  TW_UINT32,
  TW_UINT64,
  TW_FLOAT8E4M3,
  TW_FLOAT8E5M2,
  TW_FLOAT16,
  TW_BFLOAT16,
  TW_FLOAT32,
  TW_FLOAT64
};
#define TW_POINTER_TO(type) ((tw_type)((type) + 256))

/** Convert between a double and the bits of any float type, rounding to nearest. Both give 0 for other types. */
TW_API uint64_t tw_float_bits(tw_type type, double value);
TW_API double tw_float_value(tw_type type, uint64_t bits);

/** What a tw_argument is, and which of its fields count. */
enum {
  TW_NONE,       /**< Python's None. */
  TW_SCALAR,     /**< `type`, and `value` in the member of that type; the narrow floats are given by their bits. */
  TW_POINTER,    /**< `value.pointer` to elements of `type`, with no known end. `flags` */
  TW_SPAN,       /**< `value.pointer` to `count` elements of `type`, which are all that the kernel touches. `flags` */
  TW_DLPACK,     /**< `value.pointer` to a DLTensor. `flags` */
  TW_DESCRIPTOR, /**< `value.pointer` to a tw_descriptor. */
  TW_TUPLE,      /**< `value.pointer` to `count` arguments. */
  TW_TEXT,       /**< `value.text` */
  TW_TYPE        /**< `type`, as a constant such as tl.float16. */
};

enum {
  TW_READ_ONLY = 1, /**< A kernel that writes to it is refused. */
  TW_NO_ALIAS = 2   /**< No other argument reaches the same memory, unless neither is written. */
};

/** An argument of a kernel, or a launch option such as "num_warps". Fields that do not count must be zero. */
typedef struct tw_argument {
  const char* name; /**< NULL for a positional one. */
  uint16_t kind;
  tw_type type;
  uint32_t flags;
  union {
    uint64_t u64;
    uint32_t u32;
    uint16_t u16;
    uint8_t u8;
    int64_t i64;
    int32_t i32;
    int16_t i16;
    int8_t i8;
    double f64;
    float f32;
    const void* pointer;
    const char* text;
  } value;
  size_t count;
} tw_argument;

enum { TW_MAX_RANK = 5 };

/** A strided array that a kernel reads and writes in blocks. */
typedef struct tw_descriptor {
  tw_argument base;
  int32_t rank;
  int32_t pads_with_nan;
  int64_t shape[TW_MAX_RANK];
  int64_t strides[TW_MAX_RANK]; /**< In elements. The last is 1. */
  int64_t block_shape[TW_MAX_RANK];
} tw_descriptor;

/* Modules and kernels */

typedef struct tw_module tw_module;
typedef struct tw_kernel tw_kernel;

TW_API tw_error* tw_module_load(const char* path, tw_module** module);
/** `path` appears in errors, and says where to look for the files that the source imports. It may be NULL. */
TW_API tw_error* tw_module_parse(const char* source, const char* path, tw_module** module);
/** The names of its kernels, and NULL past the last. They last as long as the module. */
TW_API const char* tw_module_kernel_name(const tw_module* module, size_t index);
TW_API tw_error* tw_module_kernel(const tw_module* module, const char* name, tw_kernel** kernel);
TW_API void tw_module_free(tw_module* module);

/** Constants and launch options, all with names. */
typedef struct tw_config {
  const tw_argument* arguments;
  size_t count;
} tw_config;

/** The same kernel, tuned over these configs, in place of any it has, whenever the parameters in `key` change. */
TW_API tw_error* tw_kernel_autotune(const tw_kernel* kernel, const tw_config* configs, size_t config_count,
                                    const char* const* key, size_t key_count, tw_kernel** tuned);
TW_API void tw_kernel_free(tw_kernel* kernel);

/** A launch's arguments, with those that its config and heuristics have added. */
typedef struct tw_call tw_call;
TW_API tw_error* tw_call_integer(const tw_call* call, const char* name, int64_t* value);

typedef struct tw_launch {
  int64_t grid[3]; /**< Axes that are not used are 1. With a 0, nothing runs. */
  /** If it is not NULL, it fills in the grid, which starts as ones. */
  tw_error* (*grid_function)(void* user, const tw_call* call, int64_t* grid);
  void* user;
  /** "cuda:0", "cpu", "interpreter" or the simulated "sm_90a". NULL is the device of the DLPack arguments, or else the
   * host's default. */
  const char* target;
  void* stream; /**< A CUstream or cudaStream_t. */
} tw_launch;

/** Compiles and tunes if need be. On the host it returns when the kernel has finished; on a GPU, when it is queued. */
TW_API tw_error* tw_kernel_launch(const tw_kernel* kernel, const tw_launch* launch, const tw_argument* arguments,
                                  size_t count);

/** Does all that a launch would but run the kernel. Unless `stage` is NULL, gives the text of "config", "remarks",
 * "tile", "llvm" or "ptx", which the caller frees with tw_text_free. */
TW_API tw_error* tw_kernel_compile(const tw_kernel* kernel, const tw_launch* launch, const tw_argument* arguments,
                                   size_t count, const char* stage, char** text);
TW_API void tw_text_free(char* text);

/** 0 if there is no working driver. */
TW_API int tw_cuda_device_count(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using, modernize-deprecated-headers) */

#endif
