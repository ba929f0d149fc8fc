// The front end on live Python objects. Everything here needs the GIL.
//
// A jit function is any object whose `.source` is a `Source`, a class that bindLanguage defines. `Source(fn)` takes the
// plain function. It is cheap and never raises, so `jit` makes it at once, before the file can change.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "frontend/annotation.h"
#include "frontend/frontend.h"

namespace tilework::python {

namespace nb = nanobind;

/// A global or a closure cell that a translation read.
struct Binding {
  nb::object holder;  ///< A module's dictionary, or a cell.
  nb::object name;    ///< An interned string.
  nb::object value;

  /// Whether the name still refers to the same object.
  bool holds() const {
    PyObject* owner = holder.ptr();
    return (PyCell_Check(owner) ? PyCell_GET(owner) : PyDict_GetItemWithError(owner, name.ptr())) == value.ptr();
  }
};

struct Translation {
  ir::Function function;
  std::vector<Binding> bindings;  ///< Each once. The function is current for as long as all of them hold.
};

/// Throws an Error for a mistake in the kernel, also for an exception in Python that the kernel ran at compile time.
Translation translate(nb::handle jitFunction, const frontend::Signature& signature,
                      const frontend::Options& options = {});

/// Any Python value as a compile-time argument. A `tl.constexpr` is unwrapped.
frontend::Argument constantArgument(nb::handle value);

/// The dtype that a `tl.dtype` stands for, or nothing for any other object.
std::optional<lang::DType> dtypeOf(nb::handle value);
nb::object toPython(lang::DType dtype);

using frontend::Annotation;

/// Reads an entry of `__annotations__`, be it an object or text. One that means nothing to us gives the default.
Annotation parseAnnotation(nb::handle annotation);

/// Defines `Source`, and what `tilework.language` needs.
void bindLanguage(nb::module_& module);

}  // namespace tilework::python
