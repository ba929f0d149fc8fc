// C++ exceptions as Python exceptions.
#pragma once

namespace tilework::python {

/// Sets Python's error from the exception being handled. For entry points that bypass nanobind.
void raiseCurrentException() noexcept;

}  // namespace tilework::python
