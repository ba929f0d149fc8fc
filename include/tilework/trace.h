/* Kernels that are defined by a function of the host program. language.hpp is built on this; other languages can be.
 *
 * The body is called once for each signature. The tw_trace functions that it calls, on its own thread, record the
 * kernel. Values live in variables, which loops and branches carry as they do in Python.
 */
#ifndef TILEWORK_TRACE_H
#define TILEWORK_TRACE_H

#include "tilework/tilework.h"

/* NOLINTBEGIN(modernize-use-using) */
#ifdef __cplusplus
extern "C" {
#endif

typedef uint64_t tw_variable;

/** More kinds of tw_argument. */
enum {
  TW_VARIABLE = 64, /**< `value.u64` */
  TW_FUNCTION       /**< `value.pointer` to a tw_function. */
};

typedef struct tw_place {
  const char* file;
  int line;
} tw_place;

/** The body of a kernel, which leaves `result` alone, or the combining function of a reduction. */
typedef struct tw_function {
  tw_error* (*call)(void* user, const tw_argument* arguments, size_t count, tw_variable* result);
  void* user;
} tw_function;

/** `kind` is what the body gets: a TW_VARIABLE of `type` or a TW_DESCRIPTOR, which is a variable too, for a run-time
 * parameter; a TW_SCALAR of `type` or a TW_TEXT for a constant. */
typedef struct tw_parameter {
  const char* name;
  uint16_t kind;
  tw_type type;
} tw_parameter;

/** `release`, if any, gets `body.user` when the kernel is no longer needed, also if this fails. */
TW_API tw_error* tw_kernel_define(const char* name, tw_place place, const tw_parameter* parameters, size_t count,
                                  tw_function body, void (*release)(void* user), tw_kernel** kernel);

/** Calls a function of the language, such as "load" or "extra.libdevice.pow"; an operator, such as "+", "neg" or "[]";
 * or a method of the first argument, such as ".load". The result is a new variable. Unless `type` is 0, it must be a
 * tile of that type. */
TW_API tw_error* tw_trace_call(tw_place place, const char* function, const tw_argument* arguments, size_t count,
                               tw_type type, tw_variable* result);
/** Makes a variable with the value of `from`, or with none yet if that is 0. */
TW_API tw_error* tw_trace_copy(tw_variable from, tw_variable* result);
TW_API tw_error* tw_trace_assign(tw_variable to, tw_variable from);
/** Says that the host's variable is gone, so that a loop that should have carried it is refused. It is optional, never
 * fails, and ignores a variable of any other trace. */
TW_API void tw_trace_release(tw_variable variable);
/** Of a tile or a descriptor's block. `shape` has room for `capacity` extents. */
TW_API tw_error* tw_trace_shape(tw_variable variable, int* shape, int capacity, int* rank);

/** The steps of control flow, and their arguments. Those that begin something give the variable that ends it. */
enum {
  TW_BEGIN_FOR,   /**< (start, stop, step, stages, the counter's type). Its variable is the counter. */
  TW_BEGIN_WHILE, /**< () */
  TW_WHILE_TEST,  /**< (what began, condition) */
  TW_BEGIN_IF,    /**< (condition) */
  TW_ELSE,        /**< (what began) */
  TW_END,         /**< (what began) */
  TW_RETURN_IF    /**< (condition), outside any loop or branch. */
};
TW_API tw_error* tw_trace_control(tw_place place, int step, const tw_argument* arguments, size_t count,
                                  tw_variable* result);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using) */

#endif
