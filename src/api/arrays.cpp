#include "api/arrays.h"

#include <optional>

#include "api/errors.h"
#include "api/values.h"

namespace tilework::api {
namespace {

using lang::DType;
using runtime::Extent;

/// DLTensor, whose layout DLPack's standard fixes. Declared here so that the build needs no header of it.
struct Tensor {
  enum DeviceType : int32_t { kCpu = 1, kCuda = 2, kPinned = 3, kManaged = 13 };
  enum TypeCode : uint8_t { kInt, kUInt, kFloat, kBFloat = 4, kBool = 6, kFloat8E4M3 = 10, kFloat8E5M2 = 12 };

  void* data;
  int32_t deviceType;
  int32_t deviceIndex;
  int32_t rank;
  uint8_t typeCode;
  uint8_t bits;
  uint16_t lanes;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byteOffset;
};

std::optional<DType> elementOf(const Tensor& tensor) {
  const bool isWhole = tensor.bits == 8 || tensor.bits == 16 || tensor.bits == 32 || tensor.bits == 64;
  if (tensor.lanes != 1 || !isWhole) return std::nullopt;
  switch (tensor.typeCode) {
    case Tensor::kInt:
    case Tensor::kUInt: return DType::integer(tensor.bits, tensor.typeCode == Tensor::kInt);
    case Tensor::kFloat:
      return tensor.bits == 16 ? DType::Float16 : tensor.bits == 32 ? DType::Float32 : DType::Float64;
    case Tensor::kBFloat: return DType::BFloat16;
    case Tensor::kBool: return DType::Int1;
    case Tensor::kFloat8E4M3: return DType::Float8E4M3;
    case Tensor::kFloat8E5M2: return DType::Float8E5M2;
    default: return std::nullopt;
  }
}

int deviceOf(const Tensor& tensor) {
  switch (tensor.deviceType) {
    case Tensor::kCpu: return kHostDevice;
    case Tensor::kCuda: return tensor.deviceIndex;
    case Tensor::kPinned:
    case Tensor::kManaged: return kAnyDevice;
    default:
      userError("bad-argument", "the tensor is on a DLPack device of type {}, not on the host or a CUDA GPU",
                tensor.deviceType);
  }
}

Array readTensor(const Tensor& tensor) {
  const std::optional<DType> element = elementOf(tensor);
  if (!element || element->bytes() * 8 != tensor.bits) {
    userError("bad-argument", "kernels have no type for DLPack's code {} with {} bits and {} lanes", tensor.typeCode,
              tensor.bits, tensor.lanes);
  }
  const uint64_t address = reinterpret_cast<uint64_t>(tensor.data) + tensor.byteOffset;
  Array array{*element, {address, address, address + element->bytes(), Extent::View}, deviceOf(tensor)};
  uint64_t dense = 1;
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    const int64_t extent = (&required(tensor.shape, "shape"))[axis];
    if (extent <= 0) return {*element, {address, address, address, Extent::View}, kAnyDevice};
    const uint64_t stride = tensor.strides != nullptr ? tensor.strides[axis] : dense;
    (static_cast<int64_t>(stride) < 0 ? array.memory.begin : array.memory.end) +=
        stride * (extent - 1) * element->bytes();
    dense *= extent;
  }
  return array;
}

Array readPointer(const tw_argument& argument) {
  const DType element = dtypeOf(argument.type);
  const auto address = reinterpret_cast<uint64_t>(argument.value.pointer);
  if (argument.kind == TW_POINTER) return {element, {.bits = address}};
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(argument.count, element.bytes(), &bytes) || address + bytes < address ||
      (address == 0 && bytes > 0)) {
    userError("bad-argument", "no span has {} elements at the address {:#x}", argument.count, address);
  }
  return {element, {address, address, address + bytes, Extent::Storage}};
}

}  // namespace

Array readArray(const tw_argument& argument) {
  if (!isArray(argument)) userError("bad-argument", "an array is expected, not {}", describe(argument));
  Array array = argument.kind == TW_DLPACK
                    ? readTensor(required(static_cast<const Tensor*>(argument.value.pointer), "tensor"))
                    : readPointer(argument);
  if ((argument.flags & TW_NO_ALIAS) != 0)
    array.memory.extent = array.memory.hasBounds() ? Extent::Storage : Extent::Apart;
  array.memory.writable = (argument.flags & TW_READ_ONLY) == 0;
  array.memory.element = array.element.scalar();
  array.memory.elementBytes = ir::bytesOf(array.memory.element);
  return array;
}

}  // namespace tilework::api
