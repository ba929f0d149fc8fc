// Exceptions on this side of the C interface, and tw_error on the other.
#pragma once

#include "support/error.h"
#include "tilework/tilework.h"

struct tw_error {
  tilework::Error error;
};

namespace tilework::api {

tw_error* errorForCurrentException() noexcept;

template <typename Action>
tw_error* guarded(Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return errorForCurrentException();
  }
}

/// Throws what a callback has returned, if anything, and frees it.
void rethrow(tw_error* error);

template <typename T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) userError("bad-argument", "'{}' is NULL", name);
  return *pointer;
}

}  // namespace tilework::api
