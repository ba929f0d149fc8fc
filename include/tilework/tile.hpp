// A tile, and its operators. The element type is known to the C++ compiler, and the shape while the kernel is traced.
#pragma once

#include <initializer_list>
#include <vector>

#include "tilework/argument.hpp"
#include "tilework/definition.hpp"
#include "tilework/promotion.hpp"

namespace tilework::inline v1 {
namespace language {

template <Element T>
class Tile;

}  // namespace language

namespace detail {

using language::Tile;
using Arguments = std::initializer_list<Argument>;

inline tw_variable trace(Place at, const char* function, Arguments arguments, tw_type type = 0) {
  tw_variable result = 0;
  check(tw_trace_call(at, function, raw(arguments.begin()), arguments.size(), type, &result));
  return result;
}

template <typename T>
Tile<T> traced(Place at, const char* function, Arguments arguments) {
  return Tile<T>(Adopt{trace(at, function, arguments, type_of<T>)});
}

inline Argument argument_for(tw_variable variable) {
  Argument argument(TW_VARIABLE, nullptr);
  argument.raw.value.u64 = variable;
  return argument;
}

/// A variable of the kernel. Loops and branches carry those that they assign to.
class Variable {
 public:
  Variable() { check(tw_trace_copy(0, &id_)); }
  explicit Variable(Adopt adopted) : id_(adopted.variable) {}
  Variable(const Variable& other) { check(tw_trace_copy(other.id_, &id_)); }
  Variable& operator=(const Variable& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    check(tw_trace_assign(id_, other.id_));
    return *this;
  }
  ~Variable() { tw_trace_release(id_); }

  operator Argument() const { return argument_for(id_); }
  tw_variable id() const { return id_; }

  std::vector<int> shape() const {
    constexpr int kMostAxes = 32;
    std::vector<int> extents(kMostAxes);
    int rank = 0;
    check(tw_trace_shape(id_, extents.data(), kMostAxes, &rank));
    extents.resize(static_cast<std::size_t>(rank));
    return extents;
  }

 private:
  tw_variable id_ = 0;
};

template <typename T>
struct OperandTraits {
  using Element = T;
  static constexpr bool kIsTile = false;
};
template <typename T>
struct OperandTraits<Tile<T>> {
  using Element = T;
  static constexpr bool kIsTile = true;
};

template <typename T>
using ElementOf = typename OperandTraits<T>::Element;
template <typename T>
concept Operand = OperandTraits<T>::kIsTile || Number<T>;

/// A plain number's type depends on the other operand only where it `kAdapts`.
template <typename T, typename Other, bool kAdapts = true>
constexpr tw_type entering_type() {
  if constexpr (OperandTraits<T>::kIsTile) return type_of<ElementOf<T>>;
  return kAdapts && OperandTraits<Other>::kIsTile ? type_beside(type_of<T>, type_of<ElementOf<Other>>)
                                                  : own_type(type_of<T>);
}

template <typename Left, typename Right, bool kDivides = false>
constexpr auto common_element() {
  if constexpr (std::is_pointer_v<ElementOf<Left>>) {
    return ElementOf<Left>{};
  } else if constexpr (std::is_pointer_v<ElementOf<Right>>) {
    return ElementOf<Right>{};
  } else {
    constexpr tw_type kType = promoted(entering_type<Left, Right>(), entering_type<Right, Left>(), kDivides);
    return TypeFor<kType, ElementOf<Left>, ElementOf<Right>>{};
  }
}

template <typename Left, typename Right, bool kDivides = false>
using Common = decltype(common_element<Left, Right, kDivides>());

/// Of `minimum` and `maximum`, beside which a plain number keeps its own type.
template <typename X, typename Y>
using Extreme =
    TypeFor<promoted(without_bfloat16(entering_type<X, Y, false>()), without_bfloat16(entering_type<Y, X, false>())),
            ElementOf<X>, ElementOf<Y>>;

/// Operators take no default arguments, so the conversion of an operand is what notes the line.
template <typename T>
struct Located {
  Located(T& operand, Place place = Place()) : value(operand), at(place) {}

  T& value;
  Place at;
};

/// One type for both sides, or C++20 would find `==` ambiguous with its mirror image.
struct Comparand {
  template <Operand T>
  Comparand(const T& operand, Place place = Place()) : value(operand), at(place) {}

  Argument value;
  Place at;
};

template <typename Left, typename Right>
auto quotient(Place at, const Left& left, const Right& right) {
  using Result = Common<Left, Right, true>;
  return traced<Result>(at, is_float(type_of<Result>) ? "/" : "//", {left, right});
}

}  // namespace detail

namespace language {

/// A part of an axis, as Python's `start:stop:step`.
struct Slice {
  Argument start{};
  Argument stop{};
  Argument step{};
};

/// In an index, Python's `:` and `None`.
inline constexpr struct All {
} all;
inline constexpr std::nullptr_t none = nullptr;

class Index {
 public:
  Index(All) : Index(Slice{}) {}
  Index(const Slice& slice, Place at = Place())
      : value_(detail::argument_for(detail::trace(at, "slice", {slice.start, slice.stop, slice.step}))) {}
  Index(std::nullptr_t) {}
  Index(int position) : value_(position) {}

  operator Argument() const { return value_; }

 private:
  Argument value_;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TW_ARITHMETIC(symbol, result)                                                                     \
  template <detail::Operand Other>                                                                        \
  friend auto operator symbol(detail::Located<const Tile> self, const Other& right) {                     \
    const auto& [left, at] = self;                                                                        \
    return result;                                                                                        \
  }                                                                                                       \
  template <Number Other>                                                                                 \
  friend auto operator symbol(const Other& left, detail::Located<const Tile> self) {                      \
    const auto& [right, at] = self;                                                                       \
    return result;                                                                                        \
  }                                                                                                       \
  template <detail::Operand Other>                                                                        \
  friend Tile& operator symbol##=(detail::Located<Tile> self, const Other& right) {                       \
    const auto& [left, at] = self;                                                                        \
    static_assert(std::is_same_v<decltype(result), Tile>, "this changes the tile's type; use cast<T>()"); \
    return self.value = result;                                                                           \
  }
#define TW_COMPUTED(name, divides) (detail::traced<detail::Common<Tile, Other, divides>>(at, name, {left, right}))
// NOLINTEND(bugprone-macro-parentheses)

/// A value of the kernel at run time: a scalar, or an array of a fixed shape. It exists only while a kernel is traced.
/// The operators broadcast and promote as in Triton, but `/` on integers truncates, as C++ has it.
template <Element T>
class Tile : public detail::Variable {
 public:
  static constexpr tw_parameter kParameter{nullptr, TW_VARIABLE, type_of<T>};

  /// With no value until it is assigned one.
  Tile() = default;
  explicit Tile(detail::Adopt adopted) : Variable(adopted) {}
  template <Number U>
  requires Number<T> Tile(U number, Place at = Place())
      : Tile(detail::traced<T>(at, "full", {Tuple{}, number, dtype<T>})) {}
  template <typename U>
  requires std::is_same_v<const U*, T> Tile(const Tile<U*>& pointer) : Variable(pointer) {}

  Tile(const Tile&) = default;
  /// Only to a variable: `x(2) = 9` would change a temporary, and not `x`.
  Tile& operator=(const Tile&) & = default;
  ~Tile() = default;

  /// `x(all, none)` is Python's `x[:, None]`.
  Tile operator()(Index a, Place at = Place()) const { return index(at, {a}); }
  Tile operator()(Index a, Index b, Place at = Place()) const { return index(at, {a, b}); }
  Tile operator()(Index a, Index b, Index c, Place at = Place()) const { return index(at, {a, b, c}); }
  Tile operator()(Index a, Index b, Index c, Index d, Place at = Place()) const { return index(at, {a, b, c, d}); }

  // clang-format off
  TW_ARITHMETIC(+, TW_COMPUTED("+", false))
  TW_ARITHMETIC(-, TW_COMPUTED("-", false))
  TW_ARITHMETIC(*, TW_COMPUTED("*", false))
  TW_ARITHMETIC(/, detail::quotient(at, left, right))
  TW_ARITHMETIC(%, TW_COMPUTED("%", true))
  TW_ARITHMETIC(&, TW_COMPUTED("&", false))
  TW_ARITHMETIC(|, TW_COMPUTED("|", false))
  TW_ARITHMETIC(^, TW_COMPUTED("^", false))
  TW_ARITHMETIC(<<, TW_COMPUTED("<<", false))
  TW_ARITHMETIC(>>, TW_COMPUTED(">>", false))
  // clang-format on

  friend Tile operator-(detail::Located<const Tile> self) { return detail::traced<T>(self.at, "neg", {self.value}); }
  friend Tile operator~(detail::Located<const Tile> self) { return detail::traced<T>(self.at, "~", {self.value}); }

 private:
  Tile index(Place at, const Tuple& indices) const { return detail::traced<T>(at, "[]", {*this, indices}); }
};

#undef TW_ARITHMETIC
#undef TW_COMPUTED

// A tile has no value until the kernel runs, so these give tiles, for `when` and `where`, and evaluate both sides.
#define TW_COMPARISON(symbol, name)                                                                  \
  inline Tile<bool> operator symbol(const detail::Comparand& left, const detail::Comparand& right) { \
    return detail::traced<bool>(left.at, name, {left.value, right.value});                           \
  }
TW_COMPARISON(==, "==")
TW_COMPARISON(!=, "!=")
TW_COMPARISON(<, "<")
TW_COMPARISON(<=, "<=")
TW_COMPARISON(>, ">")
TW_COMPARISON(>=, ">=")
TW_COMPARISON(&&, "&")
TW_COMPARISON(||, "|")
#undef TW_COMPARISON

inline Tile<bool> operator!(const detail::Comparand& x) { return detail::traced<bool>(x.at, "not", {x.value}); }

template <typename T>
using Pointer = Tile<T*>;

}  // namespace language
}  // namespace tilework::inline v1
