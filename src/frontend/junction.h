// How names get their values where control flow meets: after the branches of an `if`, and around a loop.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "frontend/ast.h"
#include "frontend/object.h"

namespace tilework::frontend {

/// Ordered by how much they skip.
enum class Jump : uint8_t { Continue, Break, Return };

inline Object toObject(Jump jump) { return Object::integer(static_cast<int>(jump)); }

/// The state of a function at one point. The IR has no jumps, so having left by one is part of the state, and what
/// follows a possible jump runs under an `if`.
struct Flow {
  enum class Left : uint8_t { No, Maybe, Yes };

  Objects variables;  ///< By slot.
  Left left = Left::No;
  ir::Value hasLeft;  ///< For Maybe.
  // These two hold on the paths that have left.
  Object jump = Unbound{};    ///< A Jump as a number, which may be known only at run time.
  Object result = Unbound{};  ///< Unbound unless a path returns.

  void leave(Jump how, Object value = Unbound{});
  void resume();
  bool hasReturned() const { return left == Left::Yes && isSame(jump, toObject(Jump::Return)); }
};

struct Branch {
  ir::RegionId region;
  Flow flow;
};

/// Appends an `if`, and gives it a result for each value in which its branches differ.
class Junction {
 public:
  /// `firstValue` is the function's count of values before the branches were made.
  Junction(ir::Builder& b, ir::Value condition, size_t firstValue, Branch whenTrue, Branch whenFalse);

  /// Nothing if the two differ in type, or are different constants other than numbers.
  std::optional<Object> join(const Object& ifTrue, const Object& ifFalse);
  /// Brings `flow`, the state before the branches, to the state after them.
  void merge(Flow& flow, const ast::Slots& assigned, const ast::Function& function);

 private:
  lang::Tile yield(const std::array<lang::Tile, 2>& tiles);
  Object carryOut(int side, const Object& object);
  Object typed(int side, const Object& object, const Object& other);
  Object mergeVariable(int slot, const Object& before, std::string_view name);
  std::optional<Object> joinWhereBound(const Object& ifTrue, const Object& ifFalse);
  void mergeJumps(Flow& flow);
  lang::Tile constantIn(int side, const lang::Literal& value, lang::DType dtype, const ir::Shape& shape = {}) const;

  ir::Builder& b_;
  size_t firstValue_;
  std::array<Branch, 2> branches_;
  ir::OpId op_;
};

/// The variables that a loop passes from trip to trip: those that its body sets and that have a value before it.
class Carried {
 public:
  Carried(const ast::Statement& loop, const ast::Function& function, Objects variables);

  ir::Values initialValues() const;
  /// The variables, with the carried ones holding `values`.
  Objects holding(std::span<const ir::Value> values) const;
  /// Gives a type to each constant number that a trip has changed. If there was one, the body must be made again.
  bool adoptChangedNumbers(ir::Builder& b, const Objects& afterTrip);
  /// Gives each constant number that a trip has left in a run-time variable that variable's type.
  void typeNumbers(ir::Builder& b, Objects& afterTrip) const;
  /// Checks that each variable has kept its type.
  ir::Values nextValues(const Objects& beforeTrip, const Objects& afterTrip) const;
  Objects afterLoop(const ir::Values& results) const;

 private:
  const ast::Statement& loop_;
  const ast::Function& function_;
  Objects variables_;
  ast::Slots slots_;
};

}  // namespace tilework::frontend
