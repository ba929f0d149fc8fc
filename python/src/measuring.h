// Hands launches to tilework.measuring, which looks into them and starts them.
#pragma once

#include "launchable.h"
#include "runtime/measuring.h"

namespace tilework::python {

/// A launch whose variant is compiled, as a _core.Launch. It does not keep the arrays alive.
nb::object launchFor(Prepared prepared, const runtime::Variant& variant);

nb::dict toPython(const runtime::Explanation& explanation);

}  // namespace tilework::python
