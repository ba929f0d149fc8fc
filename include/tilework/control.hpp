// Loops and branches that the kernel takes at run time. C++'s own `for` and `if` run while it is traced, and so unroll.
#pragma once

#include "tilework/tile.hpp"

namespace tilework::inline v1 {
namespace detail {

inline tw_variable control(Place at, int step, Arguments arguments) {
  tw_variable result = 0;
  check(tw_trace_control(at, step, raw(arguments.begin()), arguments.size(), &result));
  return result;
}

template <typename Bound>
constexpr tw_type counter_type() {
  return OperandTraits<Bound>::kIsTile ? promoted(type_of<ElementOf<Bound>>, TW_INT32) : tw_type{TW_INT32};
}

/// What the bound is now, whatever is later assigned to it.
template <typename Bound>
Argument present_value(const Bound& bound) {
  return Bound(bound);
}

}  // namespace detail

namespace language {

/// `for (auto k : range(0, n, BLOCK))` is a loop of the kernel. Its body is traced once, so it cannot `break` or
/// `return`, and what it does to plain C++ values happens once.
template <typename Counter>
class [[nodiscard]] Range {
 public:
  class Iterator {
   public:
    Iterator(tw_variable counter, Place at) : counter_(counter), at_(at) {}

    Tile<Counter> operator*() const { return Tile<Counter>(detail::Adopt{counter_}); }
    bool operator!=(std::nullptr_t) const { return counter_ != 0; }
    void operator++() {
      detail::control(at_, TW_END, {detail::argument_for(counter_)});
      counter_ = 0;
    }

   private:
    tw_variable counter_;
    Place at_;
  };

  Range(Argument start, Argument stop, Argument step, int stages, Place at)
      : start_(start), stop_(stop), step_(step), stages_(stages), at_(at) {}

  Iterator begin() const {
    return {detail::control(at_, TW_BEGIN_FOR, {start_, stop_, step_, stages_, dtype<Counter>}), at_};
  }
  std::nullptr_t end() const { return nullptr; }

 private:
  Argument start_;
  Argument stop_;
  Argument step_;
  int stages_;
  Place at_;
};

/// `num_stages` is the depth of this loop's pipeline of loads, and 0 the launch's.
template <detail::Operand Start, detail::Operand Stop, detail::Operand Step = int>
auto range(const Start& start, const Stop& stop, const Step& step = 1, int num_stages = 0, Place at = Place()) {
  using namespace detail;
  constexpr tw_type kType = promoted(promoted(counter_type<Start>(), counter_type<Stop>()), counter_type<Step>());
  static_assert(!is_float(kType), "a range is made of integers");
  return Range<TypeFor<kType>>(present_value(start), present_value(stop), present_value(step), num_stages, at);
}

template <detail::Operand Stop>
auto range(const Stop& stop, Place at = Place()) {
  return range(0, stop, 1, 0, at);
}

/// `test` returns a scalar.
template <typename Test, typename Body>
void loop_while(Test test, Body body, Place at = Place()) {
  const Argument loop = detail::argument_for(detail::control(at, TW_BEGIN_WHILE, {}));
  detail::control(at, TW_WHILE_TEST, {loop, test()});
  body();
  detail::control(at, TW_END, {loop});
}

/// Runs one of the two, by a scalar.
template <typename T, typename IfTrue, typename IfFalse>
requires std::is_invocable_v<IfFalse>
void when(const Tile<T>& condition, IfTrue if_true, IfFalse if_false, Place at = Place()) {
  const Argument branch = detail::argument_for(detail::control(at, TW_BEGIN_IF, {condition}));
  if_true();
  detail::control(at, TW_ELSE, {branch});
  if_false();
  detail::control(at, TW_END, {branch});
}

template <typename T, typename IfTrue>
void when(const Tile<T>& condition, IfTrue if_true, Place at = Place()) {
  when(
      condition, if_true, [] {}, at);
}

/// Ends the program if the scalar is true. It stands outside any loop or branch.
template <typename T>
void return_if(const Tile<T>& condition, Place at = Place()) {
  detail::control(at, TW_RETURN_IF, {condition});
}

}  // namespace language
}  // namespace tilework::inline v1
