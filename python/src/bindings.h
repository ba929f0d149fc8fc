// The parts of the tilework._core module, a file for each topic.
#pragma once

#include <nanobind/nanobind.h>

namespace tilework::python {

namespace nb = nanobind;

/// Makes a tilework::Error that leaves any binding raise the matching class of tilework.errors.
void bindErrors();

}  // namespace tilework::python
