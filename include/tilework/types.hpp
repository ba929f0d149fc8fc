// The C++ types of kernels' elements.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tilework/tilework.h"

// NOLINTBEGIN(bugprone-forward-declaration-namespace)
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
// NOLINTEND(bugprone-forward-declaration-namespace)

namespace tilework::inline v1 {

/// Holds a narrow float on the host. It has no arithmetic.
template <tw_type kType, typename Bits>
struct NarrowFloat {
  NarrowFloat() = default;
  explicit NarrowFloat(double value) : bits(static_cast<Bits>(tw_float_bits(kType, value))) {}
  explicit operator float() const { return static_cast<float>(tw_float_value(kType, bits)); }

  Bits bits;
};

using float16 = NarrowFloat<TW_FLOAT16, std::uint16_t>;
using bfloat16 = NarrowFloat<TW_BFLOAT16, std::uint16_t>;
using float8e4m3 = NarrowFloat<TW_FLOAT8E4M3, std::uint8_t>;
using float8e5m2 = NarrowFloat<TW_FLOAT8E5M2, std::uint8_t>;

/// 0 for a type that kernels do not know. Specialise it for a type of your own that has the same bits as one they do.
template <typename T>
inline constexpr tw_type type_of = [] {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, char> && sizeof(T) <= 8) {
    return (std::is_signed_v<T> ? TW_INT8 : TW_UINT8) + (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
  }
  return 0;
}();

template <typename T>
inline constexpr tw_type type_of<const T> = type_of<T>;
template <typename T>
inline constexpr tw_type type_of<T*> = type_of<T> == 0 ? 0 : TW_POINTER_TO(type_of<T>);
template <tw_type kType, typename Bits>
inline constexpr tw_type type_of<NarrowFloat<kType, Bits>> = kType;
// clang-format off
template <> inline constexpr tw_type type_of<bool> = TW_BOOL;
template <> inline constexpr tw_type type_of<float> = TW_FLOAT32;
template <> inline constexpr tw_type type_of<double> = TW_FLOAT64;
template <> inline constexpr tw_type type_of<__half> = TW_FLOAT16;
template <> inline constexpr tw_type type_of<__nv_bfloat16> = TW_BFLOAT16;
template <> inline constexpr tw_type type_of<__nv_fp8_e4m3> = TW_FLOAT8E4M3;
template <> inline constexpr tw_type type_of<__nv_fp8_e5m2> = TW_FLOAT8E5M2;
#if defined(__FLT16_MAX__) && defined(__SSE2__) && !defined(__CUDACC__)
template <> inline constexpr tw_type type_of<_Float16> = TW_FLOAT16;
#endif
// clang-format on

/// A number, or a pointer that leads to one.
template <typename T>
concept Element = (type_of<T> != 0);

template <typename T>
concept Number = Element<T> && !std::is_pointer_v<T>;

/// A type as an argument, for a parameter such as `OUT_DTYPE: tl.constexpr`.
struct DType {
  tw_type type;
};

template <Element T>
inline constexpr DType dtype{type_of<T>};

}  // namespace tilework::inline v1
