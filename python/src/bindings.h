// The parts of the tilework._core module, a file for each topic.
#pragma once

#include <nanobind/nanobind.h>

namespace tilework::python {

namespace nb = nanobind;

/// Makes a tilework::Error that leaves any binding raise the matching class of tilework.errors.
void bindErrors();
void bindLaunchable(nb::module_& module);
void bindVariant(nb::module_& module);
void bindTargets(nb::module_& module);
void bindSimulator(nb::module_& module);
void bindInspection(nb::module_& module);
/// Offers llvmlite to the CPU target, and makes the library's warnings Python's.
void bindCpu(nb::module_& module);
void bindCache(nb::module_& module);
void bindMeasuring(nb::module_& module);

}  // namespace tilework::python
