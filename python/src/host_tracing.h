// Lets Python that runs at compile time work on a kernel's values: aggregates' constructors, and functions that are
// marked as builtins.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

#include "frontend/host.h"

namespace tilework::python {

namespace nb = nanobind;

/// While it lives, the language works in this thread's Python code.
class Tracing {
 public:
  explicit Tracing(frontend::Host& host);
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing();

  /// Throws if no kernel is being compiled.
  static const Tracing& current();

  frontend::Host& host;
  const uint64_t serial;
  /// Of a call from Python. Its place and its notes would not survive the way back through Python's exception.
  mutable std::optional<Error> lastError;

 private:
  const Tracing* outer_;
};

/// Python's handle on what it has no form for.
nb::object wrap(const frontend::Object& object);
/// Nothing for any other object.
std::optional<frontend::Object> unwrapped(nb::handle value);

void bindTracing(nb::module_& module);

}  // namespace tilework::python
