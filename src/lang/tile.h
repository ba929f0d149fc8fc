// What the language's operations work on: run-time tiles, and numbers known at compile time.
//
// Every operation in this folder appends to an ir::Builder and checks its operands. It throws an Error that has no
// place, which its caller then supplies.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "ir/builder.h"
#include "lang/dtype.h"

namespace tilework::lang {

/// Holds every int64 and every uint64.
using Integer = __int128_t;

std::string toString(Integer value);

/// A run-time value. A scalar is a tile of rank 0.
struct Tile {
  ir::Value id;
  DType dtype;
  ir::Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return ir::elementCount(shape); }
  ir::Type type() const { return {dtype.scalar(), shape}; }
  /// Another value of the same dtype and shape.
  Tile with(ir::Value other) const { return {other, dtype, shape}; }
  bool hasTypeOf(const Tile& other) const { return dtype == other.dtype && shape == other.shape; }
};

/// "fp32" or "fp32[16, 64]".
std::string typeName(const Tile& tile);
std::string toString(const ir::Shape& shape);

/// Promotion never goes from a later kind to an earlier one.
enum class NumberKind : uint8_t { Bool, Int, Float };

NumberKind kindOf(DType dtype);

struct Literal {
  NumberKind kind;
  Integer integer = 0;
  double real = 0;

  Literal(bool value) : kind(NumberKind::Bool), integer(value ? 1 : 0) {}
  Literal(int value) : Literal(Integer{value}) {}
  Literal(int64_t value) : Literal(Integer{value}) {}
  Literal(Integer value) : kind(NumberKind::Int), integer(value) {}
  Literal(double value) : kind(NumberKind::Float), real(value) {}

  double toDouble() const { return kind == NumberKind::Float ? real : static_cast<double>(integer); }
  /// The type that it has on its own: the first of int32, uint32, int64 and uint64 that holds it; fp32 unless that
  /// would lose its magnitude.
  DType dtype() const;
  bool fits(DType integerType) const;
};

/// Where an operation takes an Operand, a literal is weak: it adopts the type of the tile that it meets.
using Operand = std::variant<Tile, Literal>;

/// A tile filled with a number, which is rounded or wrapped to `dtype` directly.
Tile constant(ir::Builder& b, const Literal& value, DType dtype, const ir::Shape& shape = {});
Tile zeros(ir::Builder& b, DType dtype, const ir::Shape& shape = {});
/// Gives a literal its own type.
Tile toTile(ir::Builder& b, const Operand& operand);

}  // namespace tilework::lang
