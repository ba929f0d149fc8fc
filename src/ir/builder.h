// Appends ops to a region. It checks nothing and folds nothing: the verifier and the optimiser do.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "ir/function.h"

namespace tilework::ir {

class Builder {
 public:
  explicit Builder(Function& function, RegionId into = Function::bodyId()) : fn(function), region(into) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder() = default;

  Function& fn;
  RegionId region;    ///< Where new ops go.
  Location location;  ///< What new ops are given.

  /// An op with any number of results. Regions and text are set on the op afterwards.
  OpId create(Opcode code, Values operands, const std::vector<Type>& resultTypes = {}, Attributes attrs = {});
  /// An op with one result. A subclass may answer with an equal value that it already has.
  virtual Value emit(Opcode code, const Type& type, Values operands, Attributes attrs = {});
  /// An elementwise op whose result has the type of its first operand.
  Value apply(Opcode code, Values operands, Attributes attrs = {});

  /// A scalar, or a tile filled with it.
  Value constant(const Type& type, uint64_t bits);
  Value floatConstant(const Type& type, double value);
  Value i32(int64_t value) { return constant(Scalar::I32, value); }
  Value i64(int64_t value) { return constant(Scalar::I64, value); }
  Value boolean(bool value) { return constant(Scalar::I1, value ? 1 : 0); }

  Value add(Value a, Value b) { return apply(Opcode::Add, {a, b}); }
  Value sub(Value a, Value b) { return apply(Opcode::Sub, {a, b}); }
  Value mul(Value a, Value b) { return apply(Opcode::Mul, {a, b}); }
  /// A binary integer op with a constant on the right.
  Value withConstant(Opcode code, Value a, int64_t b) { return apply(code, {a, constant(fn.type(a), b)}); }
  Value compare(Predicate predicate, Value a, Value b);
  Value select(Value condition, Value a, Value b) { return emit(Opcode::Select, fn.type(a), {condition, a, b}); }
  Value addPtr(Value pointer, Value offset, int bytes) { return apply(Opcode::AddPtr, {pointer, offset}, {bytes}); }

  // These return their operand when it already has the type or shape asked for.
  Value cast(Opcode code, Value value, Scalar to);
  /// Sign-extends or truncates.
  Value resize(Value value, Scalar to);
  Value splat(Value scalar, const Shape& shape);
  Value reshape(Value value, const Shape& shape);
  /// From a scalar, or from a tile of the same rank.
  Value broadcast(Value value, const Shape& shape);

  /// Makes a region, and runs `fill` on its arguments with new ops going there. `fill` returns the yields.
  virtual RegionId makeRegion(const std::vector<Type>& argumentTypes, const std::function<Values(const Values&)>& fill);
  /// `body` takes the index and the carried values, and returns the next carried values.
  Values forLoop(Value start, Value stop, Value step, const Values& initial,
                 const std::function<Values(Value, const Values&)>& body, int stages = 0);
  Values ifElse(Value condition, const std::function<Values()>& whenTrue, const std::function<Values()>& whenFalse);
  void ifThen(Value condition, const std::function<void()>& whenTrue);

  std::vector<Type> typesOf(const Values& values) const;
};

template <typename... Enums>
Attributes attributes(Enums... values) {
  return {static_cast<int64_t>(values)...};
}

}  // namespace tilework::ir
