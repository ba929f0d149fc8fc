#include "text.h"

#include "support/error.h"

namespace tilework::python {

namespace nb = nanobind;

std::string textOf(nb::handle value) {
  const nb::object text = PyUnicode_Check(value.ptr()) ? nb::borrow(value) : nb::str(value);
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "replace"));
  if (!bytes.is_valid()) nb::raise_python_error();
  return {bytes.c_str(), bytes.size()};
}

std::string_view utf8Of(nb::handle string) {
  if (const char* text = PyUnicode_AsUTF8(string.ptr())) return text;
  PyErr_Clear();
  userError("bad-option", "{} is not valid Unicode", textOf(nb::repr(string)));
}

}  // namespace tilework::python
