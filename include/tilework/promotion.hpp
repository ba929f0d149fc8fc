// The element types of results. These are the rules of the language, which checks each result against them.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tilework/types.hpp"

namespace tilework::inline v1::detail {

constexpr bool is_float(tw_type type) { return type >= TW_FLOAT8E4M3 && type <= TW_FLOAT64; }
constexpr bool is_float8(tw_type type) { return type == TW_FLOAT8E4M3 || type == TW_FLOAT8E5M2; }
constexpr bool is_signed(tw_type type) { return type >= TW_INT8 && type <= TW_INT64; }
constexpr int integer_bits(tw_type type) { return type == TW_BOOL ? 1 : 8 << (type - TW_INT8) % 4; }
constexpr bool is_narrow(tw_type type) { return is_float(type) ? type < TW_FLOAT32 : integer_bits(type) < 32; }
constexpr tw_type without_bfloat16(tw_type type) { return type == TW_BFLOAT16 ? tw_type{TW_FLOAT32} : type; }

/// Of two tiles. Division computes 16-bit floats in fp32.
constexpr tw_type promoted(tw_type left, tw_type right, bool divides = false) {
  const auto either = [&](tw_type type) { return left == type || right == type; };
  if (either(TW_FLOAT64)) return TW_FLOAT64;
  if (either(TW_FLOAT32)) return TW_FLOAT32;
  if (either(TW_FLOAT16)) return divides ? TW_FLOAT32 : TW_FLOAT16;
  if (either(TW_BFLOAT16)) return divides || left != right ? TW_FLOAT32 : TW_BFLOAT16;
  if (is_float8(left) || is_float8(right)) return left == right ? left : tw_type{TW_FLOAT16};
  if (integer_bits(left) != integer_bits(right)) return integer_bits(left) > integer_bits(right) ? left : right;
  return is_signed(left) ? right : left;
}

/// What a plain number counts as on its own, whatever its C++ type.
constexpr tw_type own_type(tw_type number) {
  return is_float(number) ? TW_FLOAT32 : number == TW_BOOL ? TW_BOOL : TW_INT32;
}

/// Beside a tile, a plain number takes the tile's type, unless it is of a wider kind.
constexpr tw_type type_beside(tw_type number, tw_type tile) {
  const auto kind = [](tw_type type) { return is_float(type) ? 2 : type != TW_BOOL ? 1 : 0; };
  return kind(number) <= kind(tile) ? tile : own_type(number);
}

constexpr tw_type type_of_sum(tw_type type) {
  return is_float(type) || !is_narrow(type) ? type : static_cast<tw_type>(is_signed(type) ? TW_INT32 : TW_UINT32);
}

constexpr tw_type type_of_extreme(tw_type type) {
  return !is_narrow(type) ? type : static_cast<tw_type>(is_float(type) ? TW_FLOAT32 : TW_INT32);
}

constexpr tw_type type_of_product(tw_type type) {
  return type == TW_INT8 ? TW_INT32 : type == TW_FLOAT64 ? TW_FLOAT64 : TW_FLOAT32;
}

template <tw_type kType, typename First, typename... Rest>
constexpr auto first_of_type() {
  if constexpr (type_of<First> == kType) {
    return First{};
  } else {
    return first_of_type<kType, Rest...>();
  }
}

/// The C++ type for a tw_type: one of `Preferred` if it fits, so that a program's own names for types are kept.
template <tw_type kType, typename... Preferred>
using TypeFor =
    decltype(first_of_type<kType, Preferred..., bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                           std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, float16, float, double>());

}  // namespace tilework::inline v1::detail
