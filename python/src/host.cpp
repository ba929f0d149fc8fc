#include "host.h"

#include <algorithm>
#include <set>
#include <utility>

#include "frontend/builtins.h"
#include "frontend/formats.h"
#include "frontend/host.h"
#include "host_objects.h"
#include "host_source.h"
#include "host_tracing.h"
#include "support/error.h"

namespace tilework::python {
namespace {

using frontend::Arguments;
using frontend::Definition;
using frontend::Object;
using frontend::ast::Operator;

nb::object interned(std::string_view name) {
  PyObject* text = nb::str(name.data(), name.size()).release().ptr();
  PyUnicode_InternInPlace(&text);
  return nb::steal(text);
}

/// Runs user code. What it raises becomes an Error, which the evaluator places in the kernel.
template <typename Action>
auto guarded(Action action) {
  try {
    return action();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    // The language, called back from that code, has already named the mistake.
    const nb::module_ errors = nb::module_::import_("tilework.errors");
    const bool isLimit = error.matches(errors.attr("OutOfResources"));
    if (isLimit || error.matches(errors.attr("KernelError"))) {
      const std::optional<Error>& original = Tracing::current().lastError;
      if (original && original->span() && original->message() == textOf(error.value().attr("message")))
        throw Error(*original);
      throw Error(isLimit ? ErrorKind::Limit : ErrorKind::User, textOf(error.value().attr("code")),
                  textOf(error.value().attr("message")));
    }
    userError("python-exception", "Python raised {} at compile time: {}", textOf(error.type().attr("__name__")),
              textOf(error.value()));
  }
}

bool isNamedTupleClass(nb::handle callee) {
  return PyType_Check(callee.ptr()) &&
         PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(callee.ptr()), &PyTuple_Type) != 0 &&
         nb::hasattr(callee, "_fields");
}

/// Launches notice when a name is bound anew, but not when its object changes in place.
bool mayChangeInPlace(nb::handle value, const Object& converted) {
  if (PyList_Check(value.ptr())) return true;
  if (!converted.is<frontend::HostObject>() || PyModule_Check(value.ptr()) || PyCallable_Check(value.ptr()) != 0)
    return false;
  const bool isImmutableClass = (PyType_GetFlags(Py_TYPE(value.ptr())) & Py_TPFLAGS_IMMUTABLETYPE) != 0;
  if (isImmutableClass) return Py_TYPE(value.ptr())->tp_hash == PyObject_HashNotImplemented;
  return !nb::isinstance(value, nb::module_::import_("enum").attr("Enum"));
}

/// Python would spend minutes or gigabytes on `2 ** 10**10` before the result could be refused.
void checkGrowth(Operator op, nb::handle left, nb::handle right) {
  const auto isInteger = [](nb::handle value) { return PyLong_Check(value.ptr()) != 0; };
  const auto bitsOf = [](nb::handle value) { return nb::cast<double>(value.attr("bit_length")()); };
  const auto countOf = [](nb::handle value) { return static_cast<double>(PyNumber_AsSsize_t(value.ptr(), nullptr)); };
  if (op == Operator::Mod && PyUnicode_Check(left.ptr())) frontend::checkPercentFormat(textOf(left));
  if (op == Operator::Mul && isInteger(left)) std::swap(left, right);
  if (!isInteger(right)) return;
  if (op == Operator::Mul && PyUnicode_Check(left.ptr())) {
    frontend::checkStringSize(
        static_cast<size_t>(std::clamp(countOf(right) * static_cast<double>(nb::len(left)), 0.0, 1e18)));
  }
  if (!isInteger(left) || bitsOf(left) == 0) return;
  const double leastBits = op == Operator::Mul         ? bitsOf(left) + bitsOf(right) - 1
                           : op == Operator::ShiftLeft ? bitsOf(left) + countOf(right)
                           : op == Operator::Pow       ? (bitsOf(left) - 1) * countOf(right) + 1
                                                       : 0;
  if (leastBits <= frontend::kMaxIntegerBits) return;
  fail(ErrorKind::Limit, "constant-too-large", "an integer has at most {} bits", frontend::kMaxIntegerBits);
}

class PythonHost final : public frontend::Host {
 public:
  std::vector<Binding> bindings;

  std::optional<Object> lookUp(const Definition& definition, std::string_view name) override {
    return guarded([&]() -> std::optional<Object> {
      const nb::object key = interned(name);
      const nb::object function = functionOf(definition);
      const nb::object holder = holderOf(function, key);
      const nb::handle value =
          PyCell_Check(holder.ptr()) ? PyCell_GET(holder.ptr()) : PyDict_GetItem(holder.ptr(), key.ptr());
      if (!value.is_valid()) return builtin(key);
      Object converted = fromPython(value);
      if (!definition.vocabulary && mayChangeInPlace(value, converted)) {
        userError("mutable-global",
                  "the global '{}' could change without the kernel being compiled again; pass it as an argument, or "
                  "wrap it in tl.constexpr()",
                  name);
      }
      if (!isOurs(textOf(nb::getattr(function, "__module__", nb::none())))) remember({holder, key, nb::borrow(value)});
      return converted;
    });
  }

  std::optional<Object> defaultOf(const Definition& definition, std::string_view parameter) override {
    return guarded([&] {
      const nb::object function = functionOf(definition);
      const nb::object code = function.attr("__code__");
      const nb::object key = interned(parameter);
      const int fromEnd =
          nb::cast<int>(code.attr("co_varnames").attr("index")(key)) - nb::cast<int>(code.attr("co_argcount"));
      return fromPython(fromEnd < 0 ? nb::object(function.attr("__defaults__")[nb::int_(fromEnd)])
                                    : nb::object(function.attr("__kwdefaults__")[key]));
    });
  }

  std::optional<Object> attribute(const Object& object, std::string_view name) override {
    return guarded([&]() -> std::optional<Object> {
      const nb::object owner = toPython(object);
      const nb::object key = interned(name);
      const nb::object value = nb::steal(PyObject_GetAttr(owner.ptr(), key.ptr()));
      if (!value.is_valid()) {
        if (PyErr_ExceptionMatches(PyExc_AttributeError) == 0) nb::raise_python_error();
        PyErr_Clear();
        if (name != "type") return std::nullopt;
        return fromPython(nb::module_::import_("tilework.language.composites").attr("type_of")(owner));
      }
      if (isUsersModule(owner)) remember({nb::borrow(PyModule_GetDict(owner.ptr())), key, value});
      return fromPython(value);
    });
  }

  Object call(const Object& callee, const Arguments& arguments) override {
    return guarded([&] {
      const nb::object function = toPython(callee);
      if (nb::hasattr(function, "__triton_builtin__")) {
        return invoke(nb::module_::import_("tilework.language.tensors").attr("as_builtin")(function), arguments);
      }
      if (!isNamedTupleClass(function)) requireConstants(function, arguments);
      return invoke(function, arguments);
    });
  }

  Object operate(Operator op, const frontend::Objects& operands) override {
    if (operands.size() == 2) guarded([&] { checkGrowth(op, toPython(operands[0]), toPython(operands[1])); });
    if (op != Operator::In && op != Operator::NotIn) return callIn("operator", functionFor(op), {operands});
    const Object found = callIn("operator", "contains", {{operands[1], operands[0]}});
    return op == Operator::In ? found : callIn("operator", "not_", {{found}});
  }

  Object item(const Object& object, const Object& index) override {
    return callIn("operator", "getitem", {{object, index}});
  }

  Object callPython(std::string_view name, const Arguments& arguments) override {
    if (name != "tuple") return callIn("builtins", name, arguments);
    // The sequence may have no end, and one item too many is enough for a refusal.
    const Object head =
        callIn("itertools", "islice", {{arguments.positional.at(0), Object::integer(frontend::kMaxTupleWeight)}});
    return callIn("builtins", name, {{head}});
  }

  Object consult(const Definition& function, std::string_view member, const Arguments& arguments) override {
    return guarded([&] { return invoke(nb::getattr(toPython(function.vocabulary), interned(member)), arguments); });
  }

  void warn(const std::string& message, const SourceSpan& span) override {
    const char* path = span.source->path.c_str();
    if (PyErr_WarnExplicit(PyExc_UserWarning, message.c_str(), path, span.line, nullptr, nullptr) != 0) {
      nb::raise_python_error();
    }
  }

 private:
  static nb::object holderOf(nb::handle function, nb::handle name) {
    if (PyObject* cells = PyFunction_GetClosure(function.ptr())) {
      const nb::tuple names(function.attr("__code__").attr("co_freevars"));
      for (size_t i = 0; i < names.size(); ++i) {
        if (name.equal(names[i])) return nb::borrow(PyTuple_GET_ITEM(cells, i));
      }
    }
    return nb::borrow(PyFunction_GetGlobals(function.ptr()));
  }

  static std::optional<Object> builtin(nb::handle name) {
    const nb::object value = nb::getattr(nb::module_::import_("builtins"), name, nb::none());
    return value.is_none() ? std::nullopt : std::optional(fromPython(value));
  }

  /// Our own modules never change, and guarding each `tl.load` would slow every launch.
  static bool isOurs(const std::string& module) { return module == "tilework" || module.starts_with("tilework."); }

  static bool isUsersModule(nb::handle object) {
    return PyModule_Check(object.ptr()) && !isOurs(textOf(nb::getattr(object, "__name__", nb::none())));
  }

  static void requireConstants(nb::handle function, const Arguments& arguments) {
    const auto require = [&](const Object& argument) {
      if (argument.isConstant()) return;
      userError("not-constexpr", "{} runs in Python at compile time, so it cannot take {}; decorate it with @jit",
                textOf(nb::getattr(function, "__name__", function)), describe(argument));
    };
    for (const Object& argument : arguments.positional) require(argument);
    for (const auto& keyword : arguments.keywords) require(keyword.second);
  }

  static Object invoke(nb::handle function, const Arguments& arguments) {
    nb::list positional;
    const nb::dict keywords;
    for (const Object& argument : arguments.positional) positional.append(toPython(argument));
    for (const auto& [name, argument] : arguments.keywords) keywords[interned(name)] = toPython(argument);
    return fromPython(function(*positional, **keywords));
  }

  static Object callIn(const char* module, std::string_view name, const Arguments& arguments) {
    return guarded([&] { return invoke(nb::getattr(nb::module_::import_(module), interned(name)), arguments); });
  }

  void remember(Binding binding) {
    // A module's `__getattr__` gives values that its dictionary does not hold.
    if (binding.holds() && known_.emplace(binding.holder.ptr(), binding.name.ptr()).second) {
      bindings.push_back(std::move(binding));
    }
  }

  std::set<std::pair<PyObject*, PyObject*>> known_;
};

/// The names of a builtin's parameters, for checking the Python stubs against them.
nb::object parametersOf(const char* name) {
  const std::optional<Object> member = frontend::languageMember(name);
  if (!member || member->is<lang::DType>()) return nb::none();
  nb::list names;
  const auto* builtin = member->as<frontend::Builtin>();
  for (const auto& parameter :
       builtin != nullptr ? builtin->parameters : member->as<Definition>()->syntax->parameters) {
    names.append(nb::make_tuple(interned(parameter.name), parameter.isOptional));
  }
  return names;
}

}  // namespace

Translation translate(nb::handle jitFunction, const frontend::Signature& signature, const frontend::Options& options) {
  PythonHost host;
  const Tracing tracing(host);
  ir::Function function = frontend::translate(definitionOf(jitFunction), signature, host, options);
  return {std::move(function), std::move(host.bindings)};
}

void bindLanguage(nb::module_& module) {
  bindSource(module);
  bindTracing(module);
  module.def("language_parameters", parametersOf);
}

}  // namespace tilework::python
