// Pointers, spans and DLPack tensors as a launch's arguments.
#pragma once

#include "lang/dtype.h"
#include "runtime/launch.h"
#include "tilework/tilework.h"

namespace tilework::api {

/// A pointer does not say where it lives, and pinned or managed memory suits any device.
inline constexpr int kAnyDevice = -2;
inline constexpr int kHostDevice = -1;

struct Array {
  lang::DType element;
  runtime::Argument memory;
  int device = kAnyDevice;  ///< Or a GPU's number.
};

inline bool isArray(const tw_argument& argument) { return argument.kind >= TW_POINTER && argument.kind <= TW_DLPACK; }

/// Throws "bad-argument".
Array readArray(const tw_argument& argument);

}  // namespace tilework::api
