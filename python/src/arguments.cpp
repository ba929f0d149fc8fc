#include "arguments.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "ir/scalar.h"
#include "runtime/targets.h"
#include "support/error.h"
#include "support/tensor_map.h"
#include "text.h"
#include "type_table.h"

namespace tilework::python {
namespace {

using lang::DType;

/// Starts each item of a key, and fixes how many words follow.
enum class Tag : uint8_t { Value, Tuple, Descriptor, None, Bool, Int, Float, DType, Items, Object, Array };

uint64_t word(Tag tag, uint64_t payload = 0) { return payload << 8 | static_cast<uint64_t>(tag); }
uint64_t word(Tag tag, DType type) { return word(tag, static_cast<uint64_t>(type.pointerDepth() << 8 | type.code())); }

enum class Wrapper : uint8_t { None, Constexpr, Descriptor, DescriptorWithLayout, NumPyScalar };

Wrapper wrapperOf(nb::handle value) {
  static TypeTable<Wrapper> wrappers;
  return wrappers.get(Py_TYPE(value.ptr()), [&] {
    if (std::string_view(Py_TYPE(value.ptr())->tp_name).ends_with("constexpr")) return Wrapper::Constexpr;
    if (isInstanceNamed(value, "TensorDescriptor"))
      return nb::hasattr(value.type(), "_in_kernel") ? Wrapper::DescriptorWithLayout : Wrapper::Descriptor;
    return isInstanceNamed(value, "numpy.generic") ? Wrapper::NumPyScalar : Wrapper::None;
  });
}

bool isSequence(nb::handle value) { return PyTuple_Check(value.ptr()) || PyList_Check(value.ptr()); }

struct Integer {
  uint64_t bits;
  bool isNegative;

  bool fits(DType type) const {
    if (type.isSigned()) {
      return isNegative == (static_cast<int64_t>(bits) < 0) &&
             static_cast<uint64_t>(ir::signExtend(type.scalar(), bits)) == bits;
    }
    return !isNegative && ir::truncateTo(type.scalar(), bits) == bits;
  }
};

Integer integerOf(nb::handle value) {
  int overflow = 0;
  const long long small = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (!overflow) return {static_cast<uint64_t>(small), small < 0};
  const unsigned long long large = PyLong_AsUnsignedLongLong(value.ptr());
  if (!PyErr_Occurred()) return {large, false};
  PyErr_Clear();
  userError("bad-argument", "{} does not fit 64 bits", textOf(value));
}

InlineVector<int64_t, kMaxTensorMapRank> integersOf(nb::handle descriptor, nb::handle field) {
  InlineVector<int64_t, kMaxTensorMapRank> integers;
  const nb::tuple items(nb::getattr(descriptor, field));
  for (const nb::handle item : items) {
    integers.push_back(PyNumber_AsSsize_t(item.ptr(), nullptr));
    if (integers.back() == -1 && PyErr_Occurred()) throw nb::python_error();
  }
  return integers;
}

}  // namespace

void ArgumentReader::read(const Call& call) {
  frontend::Signature* described = description_ ? &description_->signature : nullptr;
  arraysHaveShapes_ = call.parameters.arraysHaveShapes;
  for (size_t i = 0; i < call.parameters.items.size(); ++i) {
    current_ = &call.parameters.items[i];
    const nb::handle value = call[i];
    if (!value)
      userError("missing-argument", "{} needs a value for '{}'", call.parameters.kernelName, current_->text());
    try {
      current_->annotation.isConstexpr ? readConstant(value, described) : readValue(value, described);
    } catch (const Error& error) {
      if (error.code() != "bad-argument") throw;
      userError("bad-argument", "argument '{}' of {}: {}", current_->text(), call.parameters.kernelName,
                error.message());
    }
    if (description_) description_->allowed.resize(launch_.arguments.size(), current_->specialization);
  }
}

void ArgumentReader::readValue(nb::handle value, frontend::Signature* described) {
  if (PyLong_Check(value.ptr())) return readInteger(value, described);
  if (value.is_none()) return readConstant(value, described);
  if (isSequence(value)) return readTuple(value, described);
  if (Array array; readArray(value, array)) {
    notePlace(value, array);
    if (arraysHaveShapes_) return readShaped(value, array, described);
    const std::optional<DType>& annotated = current_->annotation.dtype;
    if (!annotated || !annotated->isPointer()) return addValue(array.element.pointer(), array.memory, described);
    array.memory.elementBytes = annotated->pointee().bytes();
    return addValue(*annotated, array.memory, described);
  }
  if (PyFloat_Check(value.ptr())) return readFloat(PyFloat_AS_DOUBLE(value.ptr()), described);
  const Wrapper wrapper = wrapperOf(value);
  if (wrapper == Wrapper::Descriptor) return readDescriptor(value, described);
  if (wrapper == Wrapper::DescriptorWithLayout) {
    static const nb::handle kLayout = intern("layout");
    encodeObject(nb::getattr(value, kLayout));
    readDescriptor(value, described);
    if (described)
      described->back().object = constantArgument(value.attr("_in_kernel")(toPython(described->back().dtype))).object;
    return;
  }
  if (wrapper == Wrapper::NumPyScalar) {
    const nb::object plain = value.attr("item")();
    if (wrapperOf(plain) == Wrapper::None) return readValue(plain, described);
  }
  if (wrapper == Wrapper::Constexpr || PyUnicode_Check(value.ptr()) || PyCallable_Check(value.ptr()) ||
      dtypeOf(value)) {
    return readConstant(value, described);
  }
  userError("bad-argument", "{} is not an array, a number, a tuple or a descriptor; is the parameter a tl.constexpr?",
            kindOf(value));
}

void ArgumentReader::readInteger(nb::handle value, frontend::Signature* described) {
  const Integer integer = integerOf(value);
  DType type = DType::Int32;
  if (const std::optional<DType>& annotated = current_->annotation.dtype) {
    type = *annotated;
    if (type.isFloat()) return readFloat(PyLong_AsDouble(value.ptr()), described);
    if (!integer.fits(type)) userError("bad-argument", "{} does not fit {}", textOf(value), type.name());
  } else if (PyBool_Check(value.ptr())) {
    type = DType::Int1;
  } else if (!integer.fits(DType::Int32)) {
    type = integer.fits(DType::Int64) ? DType::Int64 : DType::UInt64;
  }
  runtime::Argument argument{.bits = ir::truncateTo(type.scalar(), integer.bits)};
  if (type.isPointer()) argument.elementBytes = type.pointee().bytes();
  addValue(type, argument, described);
}

void ArgumentReader::readFloat(double value, frontend::Signature* described) {
  const DType type = current_->annotation.dtype.value_or(DType::Float32);
  if (!type.isFloat())
    userError("bad-argument", "the parameter is annotated {}, and {} is a float", type.name(), value);
  addValue(type, {.bits = ir::encodeFloat(type.scalar(), value)}, described);
}

void ArgumentReader::addValue(DType type, const runtime::Argument& argument, frontend::Signature* described) {
  key_.add(word(Tag::Value, type));
  launch_.arguments.push_back(argument);
  if (type.isPointer()) launch_.arguments.back().element = type.pointee().scalar();
  if (described) described->push_back(frontend::Argument::value(type));
}

void ArgumentReader::readTuple(nb::handle value, frontend::Signature* described) {
  const nb::tuple items(value);
  const bool isPlain = PyTuple_CheckExact(value.ptr()) || PyList_Check(value.ptr());
  const nb::object fields = isPlain ? nb::none() : nb::getattr(value, "_fields", nb::none());
  key_.add(word(Tag::Tuple, items.size()));
  encodeConstant(fields);
  frontend::Signature inner;
  for (const nb::handle item : items) readValue(item, described ? &inner : nullptr);
  if (!described) return;
  using Names = std::vector<std::string>;
  described->push_back(frontend::Argument::tuple(inner, fields.is_none() ? Names{} : nb::cast<Names>(fields)));
}

void ArgumentReader::readDescriptor(nb::handle value, frontend::Signature* described) {
  static const nb::handle kBase = intern("base"), kShape = intern("shape"), kStrides = intern("strides"),
                          kBlockShape = intern("block_shape"), kPadding = intern("padding");
  const nb::object base = nb::getattr(value, kBase);
  Array array;
  if (!readArray(base, array)) userError("bad-argument", "a descriptor's base is an array, not {}", kindOf(base));
  notePlace(base, array);
  const auto shape = integersOf(value, kShape);
  const auto strides = integersOf(value, kStrides);
  const auto block = integersOf(value, kBlockShape);
  if (shape.empty() || strides.size() != shape.size() || block.size() != shape.size()) {
    userError("bad-argument", "a descriptor's shape, strides and block shape must have one length");
  }
  const bool padsWithNan = PyUnicode_CompareWithASCIIString(nb::str(nb::getattr(value, kPadding)).ptr(), "nan") == 0;

  key_.add(word(Tag::Descriptor, array.element));
  key_.add(2 * block.size() + padsWithNan);
  array.memory.element = array.element.scalar();
  launch_.arguments.push_back(array.memory);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0 || shape[axis] > INT_MAX || block[axis] < 1 || block[axis] > INT_MAX) {
      userError("bad-argument", "a descriptor cannot have the shape ({}) with blocks of ({})", join(shape, ", "),
                join(block, ", "));
    }
    key_.add(block[axis]);
    launch_.arguments.push_back({.bits = static_cast<uint64_t>(shape[axis])});
  }
  for (const int64_t stride : strides) launch_.arguments.push_back({.bits = static_cast<uint64_t>(stride)});
  if (described) {
    described->push_back(frontend::Argument::descriptor(array.element, {block.begin(), block.end()}, padsWithNan));
  }
}

void ArgumentReader::readShaped(nb::handle value, const Array& array, frontend::Signature* described) {
  const Geometry numbers = geometryOf(value, array);
  const bool isSmall = std::ranges::all_of(numbers, [](int64_t number) { return number == static_cast<int>(number); });
  const DType type = isSmall ? DType::Int32 : DType::Int64;
  key_.add(word(Tag::Array, numbers.size() << 9 | array.element.code() << 1 | static_cast<int>(isSmall)));
  launch_.arguments.push_back(array.memory);
  launch_.arguments.back().element = array.element.scalar();
  for (const int64_t number : numbers) launch_.arguments.push_back({.bits = ir::truncateTo(type.scalar(), number)});
  if (!described) return;
  described->push_back(
      frontend::Argument::array(array.element, frontend::Signature(numbers.size(), frontend::Argument::value(type))));
}

void ArgumentReader::readConstant(nb::handle value, frontend::Signature* described) {
  encodeConstant(value);
  if (described) described->push_back(constantArgument(value));
}

// Python's own equality would not do: it takes 1, 1.0 and True for one another, and 0.0 for -0.0.
void ArgumentReader::encodeConstant(nb::handle value) {
  PyObject* object = value.ptr();
  if (object == Py_None) return key_.add(word(Tag::None));
  if (PyBool_Check(object)) return key_.add(word(Tag::Bool, object == Py_True));
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    const long long integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow) return encodeObject(value);
    key_.add(word(Tag::Int));
    return key_.add(integer);
  }
  if (PyFloat_CheckExact(object)) {
    key_.add(word(Tag::Float));
    return key_.add(std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(object)));
  }
  if (isSequence(value)) {
    const nb::tuple items(value);
    key_.add(word(Tag::Items, items.size()));
    encodeObject(value.type());
    for (const nb::handle item : items) encodeConstant(item);
    return;
  }
  if (wrapperOf(value) == Wrapper::Constexpr) return encodeConstant(nb::getattr(value, "value"));
  if (const std::optional<DType> dtype = dtypeOf(value)) return key_.add(word(Tag::DType, *dtype));
  encodeObject(value);
}

void ArgumentReader::encodeObject(nb::handle value) {
  const nb::object typed = PyUnicode_CheckExact(value.ptr()) ? nb::borrow(value) : nb::make_tuple(value.type(), value);
  const nb::int_ unused(PyDict_GET_SIZE(constants_.ptr()));
  PyObject* number = PyDict_SetDefault(constants_.ptr(), typed.ptr(), unused.ptr());
  if (!number) {
    PyErr_Clear();
    userError("bad-argument", "a constant must be hashable, and {} is not", kindOf(value));
  }
  key_.add(word(Tag::Object, PyLong_AsSize_t(number)));
}

void ArgumentReader::notePlace(nb::handle object, const Array& array) {
  if (array.device == kHostDevice) {
    sawHostArray_ = true;
    // An empty array, often passed for an unused parameter, can be anywhere.
    const bool isEmpty = array.memory.extent != runtime::Extent::Unknown && array.memory.begin == array.memory.end;
    if (!isEmpty) onHost_.push_back({current_, array.memory.bits});
  } else if (array.device != kAnyDevice && array.device != gpu_) {
    if (firstOnGpu_) {
      userError("mixed-devices", "'{}' is on {} and '{}' is on {}; a launch uses one device", firstOnGpu_->text(),
                runtime::nameOfGpu(gpu_), current_->text(), runtime::nameOfGpu(array.device));
    }
    gpu_ = array.device;
    firstOnGpu_ = current_;
    gpuArray_ = nb::borrow(object);
  } else if (array.device == gpu_ && array.device != kAnyDevice && !sharesStreams(object, gpuArray_)) {
    const auto isAlike = [&](nb::handle known) { return sharesStreams(object, known); };
    if (std::ranges::none_of(otherLibraries_, isAlike)) otherLibraries_.push_back(nb::borrow(object));
  }
}

const runtime::Backend& ArgumentReader::place(OtherStreams& others) {
  if (!firstOnGpu_) {
    if (sawHostArray_) return runtime::hostBackend();
    gpu_ = nb::cast<int>(nb::module_::import_("tilework.runtime.arrays").attr("default_device")());
    if (gpu_ == kHostDevice) return runtime::hostBackend();
    gpuArray_ = nb::none();
  }
  const runtime::Backend& backend = runtime::gpuBackend(gpu_);
  for (const Resident& resident : onHost_) {
    if (backend.reachesHostAddress(resident.address)) continue;
    userError("mixed-devices", "'{}' is on {} and '{}' is in host memory that is not pinned", firstOnGpu_->text(),
              backend.name(), resident.parameter->text());
  }
  const std::optional<void*> stream = currentStream(gpuArray_, gpu_);
  launch_.stream = stream.value_or(nullptr);
  if (!stream) others.join(gpu_, stream, launch_.stream);
  for (const nb::object& array : otherLibraries_) others.join(gpu_, currentStream(array, gpu_), launch_.stream);
  return backend;
}

}  // namespace tilework::python
