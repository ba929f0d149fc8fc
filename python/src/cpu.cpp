#include <nanobind/stl/string.h>

#include "bindings.h"
#include "cpu/threads.h"
#include "llvm/provider.h"
#include "support/error.h"
#include "support/warning.h"
#include "text.h"

namespace tilework::python {
namespace {

std::string compileWithLlvmlite(const std::string& text, const std::string& triple) {
  const nb::gil_scoped_acquire gil;
  try {
    const auto object =
        nb::cast<nb::bytes>(nb::module_::import_("tilework.runtime.llvm").attr("compile_object")(text, triple));
    return {object.c_str(), object.size()};
  } catch (const nb::python_error& error) {
    const std::string message = textOf(error.value());
    if (error.matches(PyExc_ImportError)) fail(ErrorKind::Environment, "no-llvm", "{}", message);
    if (error.matches(PyExc_RuntimeError)) internalError("LLVM rejected the generated code: {}", message);
    throw;
  }
}

void warnInPython(const std::string& message) {
  const nb::gil_scoped_acquire gil;
  if (PyErr_WarnEx(PyExc_RuntimeWarning, message.c_str(), 1) != 0) throw nb::python_error();
}

}  // namespace

void bindCpu(nb::module_& module) {
  llvm::offerProvider("llvmlite", compileWithLlvmlite);
  setWarningHandler(warnInPython);
  module.def("cpu_thread_count", cpu::threadCount);
}

}  // namespace tilework::python
