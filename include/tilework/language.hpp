// The tile language in C++. The functions have the names and the meanings that they have in Python.
#pragma once

#include <tuple>

#include "tilework/control.hpp"
#include "tilework/memory.hpp"
#include "tilework/reductions.hpp"
#include "tilework/tile.hpp"

namespace tilework::inline v1::language {

using tilework::bfloat16;
using tilework::float16;
using tilework::float8e4m3;
using tilework::float8e5m2;

/// Any function of the language that has no C++ form here, such as "histogram" or "extra.libdevice.pow". `T` is the
/// type of its result, or void.
template <typename T>
auto call(const char* function, std::initializer_list<Argument> arguments, Place at = Place()) {
  if constexpr (std::is_void_v<T>) {
    detail::trace(at, function, arguments);
  } else {
    return detail::traced<T>(at, function, arguments);
  }
}

// Making tiles

inline Tile<int> program_id(int axis, Place at = Place()) { return call<int>("program_id", {axis}, at); }
inline Tile<int> num_programs(int axis, Place at = Place()) { return call<int>("num_programs", {axis}, at); }
inline Tile<int> arange(std::int64_t start, std::int64_t end, Place at = Place()) {
  return call<int>("arange", {start, end}, at);
}

template <Number T>
Tile<T> zeros(const Tuple& shape, Place at = Place()) {
  return call<T>("zeros", {shape, dtype<T>}, at);
}

template <Number T, detail::Operand Value>
Tile<T> full(const Tuple& shape, const Value& value, Place at = Place()) {
  return call<T>("full", {shape, value, dtype<T>}, at);
}

template <detail::Operand Seed, Number T>
Tile<float> rand(const Seed& seed, const Tile<T>& offsets, Place at = Place()) {
  return call<float>("rand", {seed, offsets}, at);
}

template <detail::Operand Seed, Number T>
Tile<float> randn(const Seed& seed, const Tile<T>& offsets, Place at = Place()) {
  return call<float>("randn", {seed, offsets}, at);
}

// Types and shapes

template <Element To, typename From>
Tile<To> cast(const Tile<From>& x, Place at = Place()) {
  return call<To>("cast", {x, dtype<To>}, at);
}

template <Element To, typename From>
Tile<To> bitcast(const Tile<From>& x, Place at = Place()) {
  return call<To>("cast", {x, dtype<To>, named("bitcast", true)}, at);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TW_WITH(name, Parameter)                                      \
  template <typename T>                                               \
  Tile<T> name(const Tile<T>& x, Parameter how, Place at = Place()) { \
    return call<T>(#name, {x, how}, at);                              \
  }
#define TW_UNARY(name)                                 \
  template <typename T>                                \
  Tile<T> name(const Tile<T>& x, Place at = Place()) { \
    return call<T>(#name, {x}, at);                    \
  }
// NOLINTEND(bugprone-macro-parentheses)

TW_WITH(reshape, const Tuple&)
TW_WITH(broadcast_to, const Tuple&)
TW_WITH(permute, const Tuple&)
TW_WITH(expand_dims, int)
TW_WITH(flip, int)
TW_WITH(multiple_of, const Tuple&)
TW_WITH(max_contiguous, const Tuple&)
TW_WITH(max_constancy, const Tuple&)
TW_WITH(join, const Tile<T>&)
TW_WITH(interleave, const Tile<T>&)
TW_WITH(cat, const Tile<T>&)
TW_UNARY(trans)
TW_UNARY(ravel)

template <typename T>
std::tuple<Tile<T>, Tile<T>> split(const Tile<T>& x, Place at = Place()) {
  return detail::unpacked<T, T>(at, detail::trace(at, "split", {x}));
}

template <typename T, Number Position>
Tile<T> gather(const Tile<T>& x, const Tile<Position>& positions, int axis, Place at = Place()) {
  return call<T>("gather", {x, positions, axis}, at);
}

// Arithmetic

TW_UNARY(abs)
TW_UNARY(sqrt)
TW_UNARY(sqrt_rn)
TW_UNARY(rsqrt)
TW_UNARY(exp)
TW_UNARY(exp2)
TW_UNARY(log)
TW_UNARY(log2)
TW_UNARY(sin)
TW_UNARY(cos)
TW_UNARY(tanh)
TW_UNARY(erf)
TW_UNARY(floor)
TW_UNARY(ceil)
#undef TW_UNARY
#undef TW_WITH

template <Number T>
auto sigmoid(const Tile<T>& x, Place at = Place()) {
  return call<detail::Common<Tile<T>, int, true>>("sigmoid", {x}, at);
}

template <typename T, detail::Operand Divisor>
auto cdiv(const Tile<T>& x, const Divisor& divisor, Place at = Place()) {
  return call<detail::Common<Tile<T>, Divisor>>("cdiv", {x, divisor}, at);
}

template <detail::Operand IfTrue, detail::Operand IfFalse>
auto where(const Tile<bool>& condition, const IfTrue& if_true, const IfFalse& if_false, Place at = Place()) {
  return call<detail::Common<IfTrue, IfFalse>>("where", {condition, if_true, if_false}, at);
}

template <Number T>
Tile<T> fma(const Tile<T>& x, const std::type_identity_t<Tile<T>>& y, const std::type_identity_t<Tile<T>>& z,
            Place at = Place()) {
  return call<T>("fma", {x, y, z}, at);
}

template <detail::Operand X, detail::Operand Y>
auto minimum(const X& x, const Y& y, bool propagate_nan = false, Place at = Place()) {
  return call<detail::Extreme<X, Y>>("minimum", {x, y, propagate_nan}, at);
}

template <detail::Operand X, detail::Operand Y>
auto maximum(const X& x, const Y& y, bool propagate_nan = false, Place at = Place()) {
  return call<detail::Extreme<X, Y>>("maximum", {x, y, propagate_nan}, at);
}

template <Number T, detail::Operand Low, detail::Operand High>
auto clamp(const Tile<T>& x, const Low& low, const High& high, bool propagate_nan = false, Place at = Place()) {
  return minimum(maximum(x, low, propagate_nan, at), high, propagate_nan, at);
}

/// A `__device__` function of CUDA C++ `source`, which NVRTC compiles, to call on each element. `T` is the type that
/// its result is converted to, or void.
template <typename T>
auto call_device(const std::string& source, const char* name, const Tuple& arguments, Place at = Place()) {
  if constexpr (std::is_void_v<T>) {
    call<T>("call_device", {source, name, arguments}, at);
  } else {
    return call<T>("call_device", {source, name, arguments, dtype<T>}, at);
  }
}

// Checks and messages

/// Fails the compilation, which makes the autotuner skip the config.
inline void static_check(bool holds, const char* message = "", Place at = Place()) {
  call<void>("static_assert", {holds, message}, at);
}

/// Has an effect only in a launch with the option "debug".
inline void device_assert(const Tile<bool>& holds, const char* message = "assertion failed", Place at = Place()) {
  call<void>("device_assert", {holds, message}, at);
}

template <typename T>
void device_print(const char* label, const Tile<T>& x, Place at = Place()) {
  call<void>("device_print", {label, x}, at);
}

}  // namespace tilework::inline v1::language
