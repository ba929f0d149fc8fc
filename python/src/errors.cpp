#include "errors.h"

#include <new>

#include "bindings.h"
#include "support/error.h"

namespace tilework::python {
namespace {

const char* className(const Error& error) {
  if (error.code() == "static-assert") return "StaticAssertionError";
  if (error.code() == "assembler-failed") return "AssemblerError";
  switch (error.kind()) {
    case ErrorKind::User: return "KernelError";
    case ErrorKind::Limit: return "OutOfResources";
    case ErrorKind::Environment: return "SetupError";
    default: return "InternalError";
  }
}

/// Messages quote paths and tool output, which need not be valid UTF-8.
nb::object text(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

}  // namespace

nb::object toException(const Error& error) {
  nb::object exception = nb::module_::import_("tilework.errors").attr(className(error))(text(error.what()));
  exception.attr("code") = text(error.code());
  exception.attr("message") = text(error.message());
  if (const SourceSpan& span = error.span()) {
    exception.attr("file") = text(span.source->path);
    exception.attr("line") = span.line;
    exception.attr("column") = span.column + 1;
  }
  return exception;
}

void raiseCurrentException() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      const nb::object exception = toException(error);
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    }
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void bindErrors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error&) {
      raiseCurrentException();
    }
  });
}

}  // namespace tilework::python
