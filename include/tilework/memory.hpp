// Loads, stores and atomics, through pointers and descriptors.
#pragma once

#include "tilework/tile.hpp"

namespace tilework::inline v1::language {

/// The strings are Triton's.
struct AccessOptions {
  const char* eviction_policy = "";
  const char* cache_modifier = "";
  bool is_volatile = false;
};

struct AtomicOptions {
  const char* sem = "";
  const char* scope = "";
};

/// A tile of bools, or `none`.
class Mask {
 public:
  Mask(std::nullptr_t = nullptr) {}
  Mask(const Tile<bool>& tile) : value_(tile) {}

  operator Argument() const { return value_; }

 private:
  Argument value_;
};

/// Gives `other`, or zero, where the mask is false.
template <typename T>
auto load(const Tile<T*>& pointer, Mask mask = {}, Argument other = {}, AccessOptions options = {},
          Place at = Place()) {
  return detail::traced<std::remove_const_t<T>>(
      at, "load",
      {pointer, mask, other, named("eviction_policy", options.eviction_policy),
       named("cache_modifier", options.cache_modifier), named("volatile", options.is_volatile)});
}

/// Converts the value to the type pointed to.
template <typename T, detail::Operand Value>
void store(const Tile<T*>& pointer, const Value& value, Mask mask = {}, AccessOptions options = {},
           Place at = Place()) {
  static_assert(!std::is_const_v<T>, "this stores through a pointer to const");
  detail::trace(at, "store",
                {pointer, value, mask, named("eviction_policy", options.eviction_policy),
                 named("cache_modifier", options.cache_modifier)});
}

// Each gives the old values.
#define TW_ATOMIC(name)                                                                                 \
  template <typename T, detail::Operand Value>                                                          \
  Tile<T> name(const Tile<T*>& pointer, const Value& value, Mask mask = {}, AtomicOptions options = {}, \
               Place at = Place()) {                                                                    \
    static_assert(!std::is_const_v<T>, "this writes through a pointer to const");                       \
    return detail::traced<T>(at, #name, {pointer, value, mask, options.sem, options.scope});            \
  }
TW_ATOMIC(atomic_add)
TW_ATOMIC(atomic_and)
TW_ATOMIC(atomic_or)
TW_ATOMIC(atomic_xor)
TW_ATOMIC(atomic_min)
TW_ATOMIC(atomic_max)
TW_ATOMIC(atomic_xchg)
#undef TW_ATOMIC

template <typename T, detail::Operand Expected, detail::Operand Desired>
Tile<T> atomic_cas(const Tile<T*>& pointer, const Expected& expected, const Desired& desired,
                   AtomicOptions options = {}, Place at = Place()) {
  static_assert(!std::is_const_v<T>, "this writes through a pointer to const");
  return detail::traced<T>(at, "atomic_cas", {pointer, expected, desired, options.sem, options.scope});
}

/// A window of a fixed shape on a strided array, masked on every side.
template <Element T>
class Descriptor : public detail::Variable {
 public:
  static constexpr tw_parameter kParameter{nullptr, TW_DESCRIPTOR, type_of<T>};

  explicit Descriptor(detail::Adopt adopted) : Variable(adopted) {}

  auto load(const Tuple& offsets, Place at = Place()) const {
    return detail::traced<std::remove_const_t<T>>(at, ".load", {*this, offsets});
  }
  template <detail::Operand Value>
  void store(const Tuple& offsets, const Value& value, Place at = Place()) const {
    static_assert(!std::is_const_v<T>, "this stores through a descriptor of const elements");
    detail::trace(at, ".store", {*this, offsets, value});
  }
};

template <typename T>
Descriptor<T> make_tensor_descriptor(const Tile<T*>& base, const Tuple& shape, const Tuple& strides,
                                     const Tuple& block_shape, const char* padding = "zero", Place at = Place()) {
  return Descriptor<T>(
      detail::Adopt{detail::trace(at, "make_tensor_descriptor", {base, shape, strides, block_shape, padding})});
}

inline void debug_barrier(Place at = Place()) { detail::trace(at, "debug_barrier", {}); }

}  // namespace tilework::inline v1::language
