// C++ exceptions as Python exceptions.
#pragma once

#include <nanobind/nanobind.h>

#include "support/error.h"

namespace tilework::python {

/// An instance of the matching class of tilework.errors.
nanobind::object toException(const Error& error);

/// Sets Python's error from the exception being handled. For entry points that bypass nanobind.
void raiseCurrentException() noexcept;

}  // namespace tilework::python
