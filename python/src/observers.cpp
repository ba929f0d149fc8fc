#include "observers.h"

namespace tilework::python {
namespace {

bool hooked = false;
nb::handle profilerGlobals;
nb::handle profilerFlag;

bool isProfiling() {
  return profilerGlobals && PyDict_GetItemWithError(profilerGlobals.ptr(), profilerFlag.ptr()) == Py_True;
}

nb::object helper(const char* name) { return nb::module_::import_("tilework.compat.hooks").attr(name); }

}  // namespace

void setHooked(bool isHooked) { hooked = isHooked; }

void watchProfiler() {
  PyObject* module =
      profilerGlobals ? nullptr : PyDict_GetItemString(PyImport_GetModuleDict(), "torch.autograd.profiler");
  if (!module || !PyModule_Check(module)) return;
  profilerFlag = intern("_is_profiler_enabled");
  profilerGlobals = Py_NewRef(PyModule_GetDict(module));
}

bool launchesAreObserved() { return hooked || isProfiling(); }

void reportCompilation(nb::handle kernel, const Call& call, nb::handle compiled) {
  helper("report_compilation")(kernel, compiled, call.named(), call.isWarmup);
}

nb::object observeLaunch(nb::handle kernel, const Call& call, const runtime::Launch& launch, nb::handle compiled,
                         const std::function<nb::object()>& start) {
  const auto [x, y, z] = launch.grid;
  const nb::object observation =
      helper("Observation")(kernel, compiled, nb::make_tuple(x, y, z), reinterpret_cast<uintptr_t>(launch.stream),
                            call.named(), isProfiling());
  nb::object result;
  try {
    result = start();
  } catch (...) {
    observation.attr("finish")();
    throw;
  }
  observation.attr("finish")();
  return result;
}

}  // namespace tilework::python
