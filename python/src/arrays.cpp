#include "arrays.h"

#include <nanobind/stl/string.h>

#include <vector>

#include "arrays_torch.h"
#include "observers.h"
#include "runtime/targets.h"
#include "support/error.h"
#include "text.h"
#include "type_table.h"

namespace tilework::python {
namespace {

using lang::DType;
using runtime::Extent;

enum class Library : uint8_t { None, NumPy, Torch, Other };

std::optional<TorchInterface> torch;

Library identify(nb::handle object) {
  if (isInstanceNamed(object, "numpy.ndarray")) return Library::NumPy;
  watchProfiler();
  // Other subclasses may stand for memory that they do not have.
  const std::string_view name = Py_TYPE(object.ptr())->tp_name;
  if ((name == "Tensor" || name == "Parameter") && isInstanceNamed(object, "torch._C.TensorBase")) {
    if (!torch) torch = TorchInterface::find(object);
    if (torch) return Library::Torch;
  }
  if (PyType_Check(object.ptr())) return Library::None;
  return nb::hasattr(object, "data_ptr") || nb::hasattr(object, "__dlpack__") ? Library::Other : Library::None;
}

Library libraryOf(nb::handle object) {
  static TypeTable<Library> libraries;
  return libraries.get(Py_TYPE(object.ptr()), [&] { return identify(object); });
}

nb::object helper(const char* name) { return nb::module_::import_("tilework.runtime.arrays").attr(name); }

/// Takes the names of NumPy and PyTorch as well as ours.
std::optional<DType> elementNamed(const std::string& name) {
  if (name == "float8_e4m3fn") return DType::Float8E4M3;
  if (name == "float8_e5m2") return DType::Float8E5M2;
  if (name == "float8_e4m3fnuz") return DType::Float8E4Bias8;
  if (name == "float8_e5m2fnuz") return DType::Float8E5Bias16;
  return DType::parse(name);
}

[[noreturn]] void refuseElement(std::string_view name) {
  userError("bad-argument", "kernels cannot take arrays of {}", name);
}

void setElement(Array& array, DType element) {
  array.element = element;
  array.memory.elementBytes = element.bytes();
}

/// The bytes that a strided array covers. `strides` counts in units of `strideBytes`, and null means row-major.
void setSpan(runtime::Argument& memory, uint64_t data, int rank, const int64_t* shape, const int64_t* strides,
             int64_t strideBytes, int64_t elementBytes) {
  memory.begin = data;
  memory.end = data + elementBytes;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 0) {
      memory.begin = memory.end = data;
      return;
    }
    const int64_t reach = (shape[axis] - 1) * (strides ? strides[axis] * strideBytes : memory.end - data);
    (reach < 0 ? memory.begin : memory.end) += reach;
  }
}

// The leading fields of NumPy's descriptor and array, which its binary interface fixes.
struct NumPyDescriptor {
  PyObject head;
  PyTypeObject* scalarType;
  char kind;
  char letter;
  char byteOrder;
};

struct NumPyArray {
  static constexpr int kOwnsData = 0x4;
  static constexpr int kWritable = 0x400;

  PyObject head;
  char* data;
  int rank;
  int64_t* shape;
  int64_t* strides;
  PyObject* base;
  NumPyDescriptor* descriptor;
  int flags;

  std::optional<DType> element() {
    static TypeTable<std::optional<DType>> elements;
    return elements.get(descriptor->scalarType, [&] {
      return elementNamed(nb::cast<std::string>(nb::handle(&descriptor->head).attr("name")));
    });
  }

  void span(runtime::Argument& memory) {
    const std::optional<DType> known = element();
    const int64_t bytes = known ? known->bytes() : nb::cast<int64_t>(nb::handle(&head).attr("itemsize"));
    setSpan(memory, reinterpret_cast<uint64_t>(data), rank, shape, strides, 1, bytes);
  }
};

void readNumPy(nb::handle object, Array& array) {
  auto* view = reinterpret_cast<NumPyArray*>(object.ptr());
  const std::optional<DType> element = view->element();
  if (!element || view->descriptor->byteOrder == '>') refuseElement(textOf(nb::getattr(object, "dtype")));
  setElement(array, *element);
  array.memory.bits = reinterpret_cast<uint64_t>(view->data);
  array.memory.writable = view->flags & NumPyArray::kWritable;

  NumPyArray* owner = view;
  while (owner->base && libraryOf(owner->base) == Library::NumPy) owner = reinterpret_cast<NumPyArray*>(owner->base);
  owner->span(array.memory);
  array.memory.extent = owner->flags & NumPyArray::kOwnsData ? Extent::Storage : Extent::View;
}

std::optional<DType> elementOf(nb::dlpack::dtype type) {
  enum Code : uint8_t { Int = 0, UInt = 1, Float = 2, BFloat = 4, Bool = 6, E4M3 = 10, E5M2 = 12 };
  const bool isWhole = type.lanes == 1 && (type.bits == 8 || type.bits == 16 || type.bits == 32 || type.bits == 64);
  switch (isWhole ? type.code : -1) {
    case Int: return DType::integer(type.bits, true);
    case UInt: return DType::integer(type.bits, false);
    case Float: return type.bits == 64 ? DType::Float64 : type.bits == 32 ? DType::Float32 : DType::Float16;
    case BFloat: return DType::BFloat16;
    case Bool: return DType::Int1;
    case E4M3: return DType::Float8E4M3;
    case E5M2: return DType::Float8E5M2;
    default: return std::nullopt;
  }
}

int deviceOf(nb::dlpack::device device) {
  switch (device.device_type) {
    case nb::device::cpu::value:
    case nb::device::rocm_host::value:
    case nb::device::cuda_host::value: return kHostDevice;
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: return device.device_id;
    case nb::device::rocm::value: return runtime::kFirstHipDevice + device.device_id;
    default: userError("bad-argument", "kernels cannot run on DLPack's device type {}", device.device_type);
  }
}

void readView(const nb::dlpack::dltensor& view, Array& array) {
  const std::optional<DType> element = elementOf(view.dtype);
  if (!element)
    refuseElement(strf("DLPack's type {} with {} bits", view.dtype.code, view.dtype.bits * view.dtype.lanes));
  setElement(array, *element);
  array.device = deviceOf(view.device);
  array.memory.bits = reinterpret_cast<uint64_t>(view.data) + view.byte_offset;
}

bool readTorch(nb::handle object, Array& array) {
  TorchInterface::Tensor tensor;
  // An empty view of a storage gives no address, and neither does a tensor on the meta device. Python also
  // knows more element types, and their names.
  if (!torch->read(object, tensor) || !tensor.data) return false;
  const std::optional<DType> element = elementOf(tensor.type);
  if (!element) return false;
  setElement(array, *element);
  array.device = deviceOf(tensor.device);
  runtime::Argument& memory = array.memory;
  memory.bits = reinterpret_cast<uint64_t>(tensor.data);
  memory.begin = memory.bits - tensor.storageOffset * memory.elementBytes;
  memory.end = memory.begin + tensor.storageBytes;
  memory.extent = Extent::Storage;
  return true;
}

struct Capsule {
  const nb::dlpack::dltensor* view;
  bool isWritable = true;
};

/// The capsule is left unconsumed: the array that made it keeps the memory alive.
Capsule contentOf(nb::handle capsule) {
  struct Versioned {
    uint32_t major, minor;
    void* context;
    void* deleter;
    uint64_t flags;
    nb::dlpack::dltensor view;
  };
  constexpr uint64_t kReadOnly = 1;
  const char* name = PyCapsule_GetName(capsule.ptr());
  const void* content = PyCapsule_GetPointer(capsule.ptr(), name);
  if (name && std::string_view(name) == "dltensor_versioned") {
    const auto* versioned = static_cast<const Versioned*>(content);
    return {&versioned->view, !(versioned->flags & kReadOnly)};
  }
  if (!name || std::string_view(name) != "dltensor") userError("bad-argument", "__dlpack__ returned no DLPack capsule");
  return {static_cast<const nb::dlpack::dltensor*>(content)};
}

void readCapsule(nb::handle capsule, Array& array) {
  const auto [view, isWritable] = contentOf(capsule);
  array.memory.writable = isWritable;
  readView(*view, array);
  const int bytes = array.memory.elementBytes;
  setSpan(array.memory, array.memory.bits, view->ndim, view->shape, view->strides, bytes, bytes);
  array.memory.extent = Extent::View;
}

void readThroughPython(nb::handle object, Array& array) {
  static nb::handle describe;  // Filled in under the GIL, which must not be waited for inside a static's own lock.
  if (!describe) describe = helper("describe").release();
  const nb::object answer = describe(object);
  if (PyCapsule_CheckExact(answer.ptr())) return readCapsule(answer, array);
  if (nb::isinstance<nb::str>(answer)) userError("bad-argument", "{}", textOf(answer));
  const auto name = nb::cast<std::string>(answer[1]);
  const std::optional<DType> element = elementNamed(name);
  if (!element) refuseElement(name);
  setElement(array, *element);
  array.memory.bits = nb::cast<uint64_t>(answer[0]);
  array.device = nb::cast<int>(answer[2]);
  if (const nb::object storage = answer[3]; !storage.is_none()) {
    array.memory.begin = nb::cast<uint64_t>(storage[0]);
    array.memory.end = array.memory.begin + nb::cast<uint64_t>(storage[1]);
    array.memory.extent = Extent::Storage;
  }
}

}  // namespace

bool readArray(nb::handle object, Array& array) {
  const Library library = libraryOf(object);
  if (library == Library::None) return false;
  if (library == Library::NumPy) {
    readNumPy(object, array);
  } else if (library == Library::Other || !readTorch(object, array)) {
    readThroughPython(object, array);
  }
  return true;
}

Geometry geometryOf(nb::handle object, const Array& array) {
  Geometry numbers;
  const auto take = [&](int64_t rank, const int64_t* shape, const int64_t* strides, int64_t unit) {
    for (int64_t axis = 0; axis < rank; ++axis) numbers.push_back(shape[axis]);
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (strides[axis] % unit != 0 && shape[axis] > 1)
        userError("bad-argument", "a stride of {} bytes is no whole number of elements", strides[axis]);
      numbers.push_back(strides[axis] / unit);
    }
  };
  const Library library = libraryOf(object);
  if (library == Library::NumPy) {
    const auto* view = reinterpret_cast<NumPyArray*>(object.ptr());
    take(view->rank, view->shape, view->strides, array.element.bytes());
  } else if (TorchInterface::Axes axes; library == Library::Torch && torch->read(object, axes)) {
    take(axes.rank, axes.shape, axes.strides, 1);
  } else {
    const nb::object answer = helper("geometry")(object);
    if (nb::isinstance<nb::str>(answer)) userError("bad-argument", "{}", nb::cast<std::string>(answer));
    if (!PyCapsule_CheckExact(answer.ptr())) {
      for (const nb::handle number : answer) numbers.push_back(nb::cast<int64_t>(number));
      return numbers;
    }
    const nb::dlpack::dltensor& view = *contentOf(answer).view;
    std::vector<int64_t> rowMajor(view.ndim, 1);
    for (int axis = view.ndim - 1; axis > 0; --axis) rowMajor[axis - 1] = rowMajor[axis] * view.shape[axis];
    take(view.ndim, view.shape, view.strides ? view.strides : rowMajor.data(), 1);
  }
  return numbers;
}

std::optional<void*> currentStream(nb::handle array, int device) {
  if (libraryOf(array) == Library::Torch) return torch->currentStream(device);
  static nb::handle ask;
  if (!ask) ask = helper("current_stream").release();
  const nb::object stream = ask(array, device);
  return stream.is_none() ? std::nullopt : std::optional(reinterpret_cast<void*>(nb::cast<uintptr_t>(stream)));
}

bool sharesStreams(nb::handle array, nb::handle other) {
  return array.type().is(other.type()) || (libraryOf(array) == Library::Torch && libraryOf(other) == Library::Torch);
}

bool isInstanceNamed(nb::handle object, std::string_view typeName) {
  for (const nb::handle base : nb::borrow<nb::tuple>(Py_TYPE(object.ptr())->tp_mro)) {
    if (reinterpret_cast<PyTypeObject*>(base.ptr())->tp_name == typeName) return true;
  }
  return false;
}

}  // namespace tilework::python
