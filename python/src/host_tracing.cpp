#include "host_tracing.h"

#include <nanobind/stl/optional.h>

#include <utility>

#include "frontend/attributes.h"
#include "frontend/context.h"
#include "frontend/operators.h"
#include "host_objects.h"
#include "support/error.h"

namespace tilework::python {
namespace {

using frontend::Context;
using frontend::Object;
using frontend::ast::Operator;

thread_local const Tracing* innermost = nullptr;
uint64_t translations = 0;

struct Wrapped {
  Object object;
  uint64_t serial;
};

Context& context() { return *Tracing::current().host.context; }

nb::object call(nb::handle callee, const nb::args& positional, const nb::kwargs& keywords) {
  Context& evaluator = context();
  frontend::Arguments arguments;
  for (const nb::handle argument : positional) arguments.positional.push_back(fromPython(argument));
  for (const auto [name, argument] : keywords) {
    arguments.keywords.emplace_back(utf8Of(name), fromPython(argument));
  }
  try {
    return toPython(evaluator.call(fromPython(callee), std::move(arguments)));
  } catch (const Error& error) {
    Tracing::current().lastError = error;
    throw;
  }
}

nb::object attribute(nb::handle self, const char* name) {
  std::optional<Object> found;
  if (name[0] != '_' && innermost != nullptr) {
    // The Host's own look-up would lead back here.
    found = frontend::nativeAttribute(context().b, fromPython(self), name);
  }
  if (!found) throw nb::attribute_error(strf("{} has no attribute '{}'", textOf(self), name).c_str());
  return toPython(*found);
}

void bindOperators(nb::class_<Wrapped>& type) {
  for (int index = 0; index <= static_cast<int>(Operator::Ge); ++index) {
    const auto op = static_cast<Operator>(index);
    std::string name = functionFor(op);
    if (name.ends_with('_')) name.pop_back();
    for (const bool isReflected : {false, true}) {
      if (isReflected && op >= Operator::Eq) continue;
      type.def(
          strf("__{}{}__", isReflected ? "r" : "", name).c_str(),
          [=](nb::handle self, nb::handle other) {
            if (isReflected) std::swap(self, other);
            return toPython(applyBinary(context(), op, fromPython(self), fromPython(other)));
          },
          nb::arg().none());
    }
  }
  for (const Operator op : {Operator::Negate, Operator::Invert}) {
    type.def(strf("__{}__", functionFor(op)).c_str(),
             [=](nb::handle self) { return toPython(applyUnary(context(), op, fromPython(self))); });
  }
}

const char* kindOf(const Wrapped& self) {
  const lang::Window* window = self.object.as<lang::Window>();
  if (window != nullptr && window->isDescriptor()) return "tensor_descriptor";
  return window != nullptr || self.object.is<lang::Tile>() ? "tensor" : "";
}

}  // namespace

Tracing::Tracing(frontend::Host& host) : host(host), serial(++translations), outer_(std::exchange(innermost, this)) {}

Tracing::~Tracing() { innermost = outer_; }

const Tracing& Tracing::current() {
  if (innermost == nullptr) {
    userError("outside-kernel", "the functions of tilework.language work only inside a @jit function");
  }
  return *innermost;
}

nb::object wrap(const Object& object) { return nb::cast(Wrapped{object, Tracing::current().serial}); }

std::optional<Object> unwrapped(nb::handle value) {
  if (!nb::isinstance<Wrapped>(value)) return std::nullopt;
  const auto& wrapped = nb::cast<const Wrapped&>(value);
  if (!wrapped.object.isConstant() && wrapped.serial != Tracing::current().serial) {
    userError("outside-kernel", "{} belongs to another compilation", describe(wrapped.object));
  }
  return wrapped.object;
}

void bindTracing(nb::module_& module) {
  nb::class_<Wrapped> type(module, "KernelObject");
  type.def("__repr__", [](const Wrapped& self) { return nb::str(toString(self.object).c_str()); })
      .def_prop_ro("_kind", kindOf)
      .def_prop_ro("_known_integer", [](const Wrapped& self) { return asInteger(context().b.fn, self.object); })
      .def("__getattr__", attribute)
      .def("__call__", call)
      .def("__bool__", [](nb::handle self) { return isTrue(context(), fromPython(self)); })
      .def(
          "__getitem__",
          [](nb::handle self, nb::handle index) {
            return toPython(subscript(context(), fromPython(self), fromPython(index)));
          },
          nb::arg().none());
  bindOperators(type);
  module.def("call_in_kernel", call);
  module.def("is_compiling", [] { return innermost != nullptr; });
}

}  // namespace tilework::python
