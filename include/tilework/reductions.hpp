// Reductions, scans and the matrix product.
#pragma once

#include <tuple>

#include "tilework/tile.hpp"

namespace tilework::inline v1 {
namespace detail {

template <typename T>
Tile<T> item_of(Place at, tw_variable tuple, std::size_t index) {
  return traced<T>(at, "[]", {argument_for(tuple), index});
}

template <typename... T>
std::tuple<Tile<T>...> unpacked(Place at, tw_variable tuple) {
  std::size_t index = 0;
  return {item_of<T>(at, tuple, index++)...};
}

/// `combine` takes one scalar of each tile, and then another of each.
template <typename Combine, typename... T>
std::tuple<Tile<T>...> combined(Place at, const char* name, const std::tuple<Tile<T>...>& tiles, Argument axis,
                                Combine combine, bool flag) {
  const auto pack = [](const Tile<T>&... parts) { return Tuple{parts...}; };
  auto body = [&](const tw_argument* arguments) {
    const std::tuple<Tile<T>...> results = Signature<Tile<T>..., Tile<T>...>::call(combine, arguments);
    return trace(at, "tuple", {std::apply(pack, results)});
  };
  const auto call = [](void* user, const tw_argument* arguments, std::size_t, tw_variable* result) {
    return caught([&] { *result = (*static_cast<decltype(body)*>(user))(arguments); });
  };
  const tw_function function{call, &body};
  return unpacked<T...>(at, trace(at, name, {std::apply(pack, tiles), axis, Argument(TW_FUNCTION, &function), flag}));
}

}  // namespace detail

namespace language {

/// A number, or `none` for all axes.
class Axis {
 public:
  Axis(std::nullptr_t = nullptr) {}
  Axis(int axis) : value_(axis) {}

  operator Argument() const { return value_; }

 private:
  Argument value_;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TW_REDUCTION(name, type)                                                                          \
  template <Number T>                                                                                     \
  auto name(const Tile<T>& x, Axis axis = {}, bool keep_dims = false, Place at = Place()) {               \
    return detail::traced<detail::TypeFor<type, T>>(at, #name, {x, axis, named("keep_dims", keep_dims)}); \
  }
// NOLINTEND(bugprone-macro-parentheses)
TW_REDUCTION(sum, detail::type_of_sum(type_of<T>))
TW_REDUCTION(min, detail::type_of_extreme(type_of<T>))
TW_REDUCTION(max, detail::type_of_extreme(type_of<T>))
TW_REDUCTION(argmin, TW_INT32)
TW_REDUCTION(argmax, TW_INT32)
TW_REDUCTION(xor_sum, type_of<T>)
#undef TW_REDUCTION

template <Number T>
auto cumsum(const Tile<T>& x, int axis = 0, bool reverse = false, Place at = Place()) {
  using Result = detail::TypeFor<detail::type_of_sum(detail::without_bfloat16(type_of<T>)), T>;
  return detail::traced<Result>(at, "cumsum", {x, axis, reverse});
}

template <Number T>
auto cumprod(const Tile<T>& x, int axis = 0, bool reverse = false, Place at = Place()) {
  return detail::traced<detail::TypeFor<detail::without_bfloat16(type_of<T>), T>>(at, "cumprod", {x, axis, reverse});
}

/// `combine` takes one scalar of each tile, and then another of each, and returns a tuple.
template <typename Combine, typename... T>
auto reduce(const std::tuple<Tile<T>...>& tiles, Axis axis, Combine combine, bool keep_dims = false,
            Place at = Place()) {
  return detail::combined(at, "reduce", tiles, axis, combine, keep_dims);
}

template <typename T, typename Combine>
Tile<T> reduce(const Tile<T>& x, Axis axis, Combine combine, bool keep_dims = false, Place at = Place()) {
  return std::get<0>(reduce(std::tuple<Tile<T>>(x), axis, combine, keep_dims, at));
}

template <typename Combine, typename... T>
auto associative_scan(const std::tuple<Tile<T>...>& tiles, int axis, Combine combine, bool reverse = false,
                      Place at = Place()) {
  return detail::combined(at, "associative_scan", tiles, axis, combine, reverse);
}

template <typename T, typename Combine>
Tile<T> associative_scan(const Tile<T>& x, int axis, Combine combine, bool reverse = false, Place at = Place()) {
  return std::get<0>(associative_scan(std::tuple<Tile<T>>(x), axis, combine, reverse, at));
}

template <Number T>
Tile<T> sort(const Tile<T>& x, int axis = -1, bool descending = false, Place at = Place()) {
  return detail::traced<T>(at, "sort", {x, axis, descending});
}

template <Number T>
Tile<T> topk(const Tile<T>& x, int k, int axis = -1, Place at = Place()) {
  return detail::traced<T>(at, "topk", {x, k, axis});
}

/// `a @ b + accumulator`. `precision`, for fp32, is "tf32", "tf32x3" or "ieee".
template <Number A, Number B, Number Sum>
Tile<Sum> dot(const Tile<A>& a, const Tile<B>& b, const Tile<Sum>& accumulator, const char* precision = "",
              Place at = Place()) {
  return detail::traced<Sum>(at, "dot", {a, b, accumulator, precision});
}

template <Number A, Number B>
auto dot(const Tile<A>& a, const Tile<B>& b, const char* precision = "", Place at = Place()) {
  return detail::traced<detail::TypeFor<detail::type_of_product(type_of<A>)>>(at, "dot", {a, b, nullptr, precision});
}

}  // namespace language
}  // namespace tilework::inline v1
