// Python's strings as UTF-8. They may hold lone surrogates, as file names do, for which `nb::str::c_str` gives null.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace tilework::python {

/// What `str` gives, with a question mark for each lone surrogate.
std::string textOf(nanobind::handle value);
/// A view into a string, without a copy. A lone surrogate is the error "bad-option".
std::string_view utf8Of(nanobind::handle string);

}  // namespace tilework::python
