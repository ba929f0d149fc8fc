#include "bindings.h"
#include "host.h"

NB_MODULE(_core, module) {
  using namespace tilework::python;
  module.doc() = "Tilework's compiler and runtime.";
  // Kernels are module globals, which Python need not free before it exits.
  nanobind::set_leak_warnings(false);
  bindErrors();
  bindLanguage(module);
  bindLaunchable(module);
  bindVariant(module);
  bindTargets(module);
  bindSimulator(module);
  bindInspection(module);
  bindCpu(module);
  bindCache(module);
  bindMeasuring(module);
}
