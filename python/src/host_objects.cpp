#include "host_objects.h"

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "frontend/ast.h"
#include "frontend/builtins.h"
#include "host.h"
#include "host_source.h"
#include "host_tracing.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::python {
namespace {

using frontend::Object;
using lang::DType;

class PythonObject final : public frontend::HostObject {
 public:
  explicit PythonObject(nb::handle object) : object_(object.inc_ref()) {}
  PythonObject(const PythonObject&) = delete;
  PythonObject& operator=(const PythonObject&) = delete;
  // A signature that holds one may be freed by a thread that compiles without the GIL.
  ~PythonObject() override {
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire gil;
    object_.dec_ref();
  }

  const void* identity() const override { return object_.ptr(); }
  std::string text() const override {
    return PyModule_Check(object_.ptr()) ? "the module " + textOf(nb::getattr(object_, "__name__", nb::none()))
                                         : textOf(object_);
  }
  nb::object get() const { return nb::borrow(object_); }

 private:
  nb::handle object_;
};

std::shared_ptr<const frontend::HostObject> opaque(nb::handle value) {
  return std::make_shared<const PythonObject>(value);
}

nb::object unwrap(const frontend::HostObject& object) { return static_cast<const PythonObject&>(object).get(); }

/// Looked up once, and never freed.
struct Classes {
  nb::handle dtype = languageAttribute("dtype");
  nb::handle pointer = languageAttribute("pointer_type");
  nb::handle block = languageAttribute("block_type");
  nb::handle constant = languageAttribute("constexpr");
  nb::handle aggregate = nb::getattr(nb::module_::import_("tilework.language.aggregates"), "Aggregate").release();
};

const Classes& classes() {
  static const Classes kClasses;
  return kClasses;
}

bool isA(nb::handle value, nb::handle type) {
  return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

Object fromInteger(nb::handle value) {
  int overflow = 0;
  const int64_t small = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow == 0) return Object::integer(small);
  const nb::object high = value >> nb::int_(64);
  const int64_t top = PyLong_AsLongLongAndOverflow(high.ptr(), &overflow);
  if (overflow != 0) return opaque(value);
  return Object::integer(lang::Integer{top} << 64 | PyLong_AsUnsignedLongLongMask(value.ptr()));
}

Object convert(nb::handle value, int depth);

Object fromSequence(nb::handle value, int depth) {
  frontend::Tuple like{.isAggregate = isA(value, classes().aggregate)};
  const nb::object parts = like.isAggregate ? value.attr("_values")() : nb::borrow(value);
  frontend::Objects items;
  // Past the limit the items no longer matter: Object::tuple refuses the nest.
  if (depth <= frontend::kMaxTupleDepth) {
    for (const nb::handle item : parts) items.push_back(convert(item, depth + 1));
  }
  if (const nb::object fields =
          PyTuple_CheckExact(value.ptr()) ? nb::none() : nb::getattr(value, "_fields", nb::none());
      !fields.is_none() && nb::len(fields) == items.size()) {
    for (const nb::handle field : fields) like.fields.push_back(textOf(field));
    like.type = opaque(value.type());
  }
  return Object::tuple(std::move(items), like);
}

/// The native form of a function or class of `tilework.language`, or of one of Python's builtins.
std::optional<Object> fromCallable(nb::handle value) {
  if (!PyFunction_Check(value.ptr()) && !PyCFunction_Check(value.ptr()) && !PyType_Check(value.ptr()))
    return std::nullopt;
  const std::string module = textOf(nb::getattr(value, "__module__", nb::none()));
  const std::string name = textOf(value.attr("__qualname__"));
  if (module == "builtins") return frontend::pythonBuiltin(name);
  // Standing in for Triton, they go by its modules' names.
  const bool isOurs = module.starts_with("tilework.language.") || nb::hasattr(value, "_is_native");
  return isOurs ? frontend::languageMember(name) : std::nullopt;
}

Object fromBlockType(nb::handle type, bool isPointedTo = false) {
  const std::optional<DType> element = dtypeOf(type.attr("element_ty"));
  if (!element) return opaque(type);
  std::vector<int64_t> extents;
  for (const nb::handle extent : type.attr("shape")) extents.push_back(PyNumber_AsSsize_t(extent.ptr(), nullptr));
  return frontend::BlockType{*element, lang::checkedShape(extents), isPointedTo};
}

nb::object toBlockType(const frontend::BlockType& type) {
  nb::list shape;
  for (const int extent : type.shape) shape.append(extent);
  const nb::object block = classes().block(toPython(type.element), shape);
  return type.isPointedTo ? classes().pointer(block) : block;
}

bool isJitFunction(nb::handle value) { return nb::isinstance<Source>(nb::getattr(value, "source", nb::none())); }

bool isNumPyScalar(nb::handle value) {
  const std::string_view type = Py_TYPE(value.ptr())->tp_name;
  return type.starts_with("numpy.int") || type.starts_with("numpy.uint") || type.starts_with("numpy.float") ||
         type.starts_with("numpy.bool");
}

Object convert(nb::handle value, int depth) {
  PyObject* raw = value.ptr();
  if (value.is_none()) return {};
  if (PyBool_Check(raw)) return Object::boolean(raw == Py_True);
  if (PyLong_Check(raw)) return fromInteger(value);
  if (PyFloat_Check(raw)) return Object::real(PyFloat_AS_DOUBLE(raw));
  if (PyUnicode_Check(raw)) return textOf(value);
  if (PyTuple_Check(raw) || PyList_Check(raw)) return fromSequence(value, depth);
  if (PyModule_Check(raw)) return opaque(value);
  if (std::optional<Object> native = fromCallable(value)) return std::move(*native);
  if (const std::optional<DType> dtype = dtypeOf(value)) return *dtype;
  if (isA(value, classes().block)) return nb::hasattr(value, "layout") ? opaque(value) : fromBlockType(value);
  if (isA(value, classes().pointer) && isA(value.attr("element_ty"), classes().block)) {
    return fromBlockType(value.attr("element_ty"), true);
  }
  if (isA(value, classes().constant) && depth <= frontend::kMaxTupleDepth)
    return convert(value.attr("value"), depth + 1);
  if (std::optional<Object> own = unwrapped(value)) return std::move(*own);
  if (isA(value, classes().aggregate)) return fromSequence(value, depth);
  if (PySlice_Check(raw) && depth <= frontend::kMaxTupleDepth) {
    const auto part = [&](const char* name) { return convert(value.attr(name), depth + 1); };
    return frontend::Slice{part("start"), part("stop"), part("step")};
  }
  if (PyMethod_Check(raw) && isJitFunction(PyMethod_GET_FUNCTION(raw))) {
    return frontend::Method{definitionOf(PyMethod_GET_FUNCTION(raw)), convert(PyMethod_GET_SELF(raw), depth + 1)};
  }
  if (isNumPyScalar(value)) return convert(value.attr("item")(), depth);
  if (isJitFunction(value)) return definitionOf(value);
  return opaque(value);
}

nb::object toNumber(const lang::Literal& number) {
  if (number.kind == lang::NumberKind::Bool) return nb::bool_(number.integer != 0);
  if (number.kind == lang::NumberKind::Float) return nb::float_(number.real);
  return nb::steal(PyLong_FromString(lang::toString(number.integer).c_str(), nullptr, 10));
}

nb::object toText(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

nb::object toTuple(const frontend::Tuple& tuple) {
  nb::list items;
  for (const Object& item : tuple.items) items.append(toPython(item));
  if (const auto* type = tuple.type.as<frontend::HostObject>()) return unwrap(*type).attr("_make")(items);
  if (tuple.fields.empty()) return nb::tuple(items);
  return nb::module_::import_("collections").attr("namedtuple")("tuple", toText(join(tuple.fields, " ")))(*items);
}

}  // namespace

nb::handle languageAttribute(const char* name) {
  return nb::getattr(nb::module_::import_("tilework.language"), name).release();
}

Object fromPython(nb::handle value) { return convert(value, 0); }

nb::object toPython(const Object& object) {
  if (object.is<frontend::None>()) return nb::none();
  if (const auto* number = object.as<lang::Literal>()) return toNumber(*number);
  if (const auto* text = object.as<std::string>()) return toText(*text);
  if (const auto* dtype = object.as<DType>()) return toPython(*dtype);
  if (const auto* type = object.as<frontend::BlockType>()) return toBlockType(*type);
  if (const auto* tuple = object.as<frontend::Tuple>()) return toTuple(*tuple);
  if (const auto* foreign = object.as<frontend::HostObject>()) return unwrap(*foreign);
  if (const auto* slice = object.as<frontend::Slice>()) {
    return nb::steal(
        PySlice_New(toPython(slice->start).ptr(), toPython(slice->stop).ptr(), toPython(slice->step).ptr()));
  }
  if (const auto* range = object.as<frontend::Range>(); range != nullptr && object.isConstant()) {
    return nb::handle(reinterpret_cast<PyObject*>(&PyRange_Type))(toPython(range->start), toPython(range->stop),
                                                                  toPython(range->step));
  }
  if (const auto* function = object.as<frontend::Definition>(); function != nullptr && function->origin) {
    return unwrap(*function->origin);
  }
  if (const auto* builtin = object.as<frontend::Builtin>()) {
    const nb::module_ home = nb::module_::import_(builtin->prefix.empty() ? "builtins" : "tilework.language");
    return nb::getattr(home, toText(builtin->name), wrap(object));
  }
  return wrap(object);
}

std::shared_ptr<const frontend::Definition> definitionOf(nb::handle jitFunction) {
  auto& source = nb::cast<Source&>(jitFunction.attr("source"));
  return std::make_shared<const frontend::Definition>(frontend::Definition{
      source.syntax(), opaque(jitFunction), source.vocabulary ? opaque(source.vocabulary) : nullptr});
}

nb::object functionOf(const frontend::Definition& definition) { return unwrap(*definition.origin).attr("fn"); }

frontend::Argument constantArgument(nb::handle value) { return frontend::Argument::constant(fromPython(value)); }

std::optional<DType> dtypeOf(nb::handle value) {
  if (!isA(value, classes().dtype)) return std::nullopt;
  static const nb::handle kSpelling = PyUnicode_InternFromString("short_name");
  const std::optional<DType> dtype = DType::parse(textOf(nb::getattr(value, kSpelling)));
  return dtype && dtype->isPointer() && value.attr("const").is(Py_True) ? dtype->asConst() : dtype;
}

nb::object toPython(DType dtype) {
  if (!dtype.isPointer()) return classes().dtype(dtype.name().c_str());
  return classes().pointer(toPython(dtype.pointee()), 1, dtype.isConst());
}

Annotation parseAnnotation(nb::handle annotation) {
  if (const std::optional<DType> dtype = dtypeOf(annotation)) return {.dtype = dtype};
  return frontend::parseAnnotation(textOf(PyType_Check(annotation.ptr()) ? annotation.attr("__name__") : annotation));
}

const char* functionFor(frontend::ast::Operator op) {
  using frontend::ast::Operator;
  static constexpr std::array kNames{"add", "sub", "mul",    "truediv", "floordiv", "mod", "and_",
                                     "or_", "xor", "lshift", "rshift",  "eq",       "ne",  "lt",
                                     "le",  "gt",  "ge",     "pow",     "matmul"};
  if (op == Operator::Negate) return "neg";
  if (op == Operator::Plus) return "pos";
  return op == Operator::Invert ? "invert" : kNames.at(static_cast<size_t>(op));
}

}  // namespace tilework::python
