// Tells Triton's hooks and PyTorch's profiler of launches, through tilework.compat.hooks. All of this needs the GIL.
#pragma once

#include <functional>

#include "launch_call.h"

namespace tilework::python {

/// Whether any hook is installed.
void setHooked(bool isHooked);
/// Finds PyTorch's profiler, if PyTorch has been imported.
void watchProfiler();
/// A flag, and with PyTorch one look into a dictionary.
bool launchesAreObserved();

void reportCompilation(nb::handle kernel, const Call& call, nb::handle compiled);
/// Calls `start` between the observers, and returns its result.
nb::object observeLaunch(nb::handle kernel, const Call& call, const runtime::Launch& launch, nb::handle compiled,
                         const std::function<nb::object()>& start);

}  // namespace tilework::python
