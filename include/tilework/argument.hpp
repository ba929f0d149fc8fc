// What can be passed to a kernel. An Argument refers to what it was made from, and copies nothing but numbers.
#pragma once

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <string>
#include <vector>

#include "tilework/error.hpp"
#include "tilework/types.hpp"

namespace tilework::inline v1 {
namespace detail {

template <typename T>
concept Contiguous = requires(T& items) {
  items.size();
  requires Element<std::remove_pointer_t<decltype(items.data())>>;
};

/// So that no program needs DLPack's header unless it uses DLPack.
template <typename T>
concept DLTensorLike = requires(const T& tensor) {
  tensor.byte_offset;
  tensor.dtype.lanes;
  tensor.device.device_type;
};

}  // namespace detail

struct Argument {
  /// None
  Argument() = default;
  Argument(std::nullptr_t) {}

  template <Number T>
  Argument(T number) : raw{nullptr, TW_SCALAR, type_of<T>, 0, {}, 0} {
    std::memcpy(&raw.value, &number, sizeof number);
  }
  template <typename T>
  requires std::is_enum_v<T> Argument(T value) : Argument(static_cast<std::underlying_type_t<T>>(value)) {}

  template <Element T>
  Argument(T* pointer) : Argument(TW_POINTER, pointer, 0, type_of<T>) {
    if (std::is_const_v<T>) raw.flags = TW_READ_ONLY;
  }
  /// A std::span, a std::vector or the like, in the memory of any device.
  template <detail::Contiguous Items>
  Argument(Items&& items) : Argument(items.data()) {  // NOLINT(bugprone-forwarding-reference-overload)
    raw.kind = TW_SPAN;
    raw.count = items.size();
  }
  template <detail::DLTensorLike Tensor>
  Argument(const Tensor& tensor) : Argument(TW_DLPACK, &tensor) {}
  template <detail::DLTensorLike Tensor>
  Argument(const Tensor* tensor) : Argument(TW_DLPACK, tensor) {}

  Argument(const char* text) : Argument(TW_TEXT, text) {}
  Argument(const std::string& text) : Argument(text.c_str()) {}
  Argument(DType type) : Argument(TW_TYPE, nullptr, 0, type.type) {}

  Argument(std::uint16_t kind, const void* pointer, std::size_t count = 0, tw_type type = 0)
      : raw{nullptr, kind, type, 0, {}, count} {
    raw.value.pointer = pointer;
  }

  tw_argument raw{};
};

static_assert(sizeof(Argument) == sizeof(tw_argument) && std::is_standard_layout_v<Argument>);

/// Declares that no other argument reaches this one's memory, unless neither is written. Spans need no such word.
inline Argument noalias(Argument pointer) {
  pointer.raw.flags |= TW_NO_ALIAS;
  return pointer;
}

/// An argument or a launch option by name.
inline Argument named(const char* name, Argument value) {
  value.raw.name = name;
  return value;
}

namespace literals {

struct Keyword {
  const char* name;

  Argument operator=(Argument value) const {
    return named(name, value);
  }  // NOLINT(misc-unconventional-assign-operator)
};

/// `"BLOCK"_arg = 128`
constexpr Keyword operator""_arg(const char* name, std::size_t) { return {name}; }

}  // namespace literals

class Tuple {
 public:
  Tuple(std::initializer_list<Argument> items) : items_(items) {}
  Tuple(const std::vector<int>& shape) : items_(shape.begin(), shape.end()) {}

  operator Argument() const { return {TW_TUPLE, items_.data(), items_.size()}; }

 private:
  std::vector<Argument> items_;
};

/// A strided array that a kernel reads and writes in blocks. Strides count elements, and the last is 1.
class TensorDescriptor {
 public:
  using Extents = std::initializer_list<std::int64_t>;

  TensorDescriptor(Argument base, Extents shape, Extents strides, Extents block_shape, bool pads_with_nan = false)
      : raw_{base.raw, static_cast<int>(shape.size()), pads_with_nan ? 1 : 0, {}, {}, {}} {
    if (shape.size() > TW_MAX_RANK || strides.size() != shape.size() || block_shape.size() != shape.size()) {
      throw Error(tw_error_new("bad-descriptor",
                               "a descriptor's shape, strides and block shape have one length, of at most 5"));
    }
    for (int axis = 0; axis < raw_.rank; ++axis) {
      raw_.shape[axis] = shape.begin()[axis];
      raw_.strides[axis] = strides.begin()[axis];
      raw_.block_shape[axis] = block_shape.begin()[axis];
    }
  }

  operator Argument() const { return {TW_DESCRIPTOR, &raw_}; }

 private:
  tw_descriptor raw_;
};

namespace detail {

inline const tw_argument* raw(const Argument* arguments) { return reinterpret_cast<const tw_argument*>(arguments); }

}  // namespace detail
}  // namespace tilework::inline v1
