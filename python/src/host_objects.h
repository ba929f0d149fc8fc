// Converts between Python's objects and the front end's.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>

#include "frontend/ast.h"
#include "frontend/object.h"
#include "text.h"

namespace tilework::python {

namespace nb = nanobind;

/// Numbers, strings, tuples, dtypes, jit functions and the language's names become native; the rest stays opaque.
frontend::Object fromPython(nb::handle value);
/// What Python has no form for travels in a wrapper, which `fromPython` opens again.
nb::object toPython(const frontend::Object& object);

std::shared_ptr<const frontend::Definition> definitionOf(nb::handle jitFunction);
/// The plain function under a jit function.
nb::object functionOf(const frontend::Definition& definition);

/// `tilework.language.<name>`.
nb::handle languageAttribute(const char* name);
/// Its name in Python's `operator` module.
const char* functionFor(frontend::ast::Operator op);

}  // namespace tilework::python
