#include "frontend/fold.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace tilework::frontend {
namespace {

using ast::Operator;
using lang::Integer;
using lang::Literal;
using lang::NumberKind;

constexpr int kDoubleDigits = 53;

bool hasAtMostBits(Integer value, int bits) { return value >= -(Integer{1} << bits) && value <= Integer{1} << bits; }

template <typename T>
std::optional<Literal> compare(Operator op, T x, T y) {
  switch (op) {
    case Operator::Eq: return x == y;
    case Operator::Ne: return x != y;
    case Operator::Lt: return x < y;
    case Operator::Le: return x <= y;
    case Operator::Gt: return x > y;
    case Operator::Ge: return x >= y;
    default: return std::nullopt;
  }
}

template <typename T>
T floorRemainder(T truncatedRemainder, T divisor) {
  const bool signsDiffer = truncatedRemainder != 0 && (truncatedRemainder < 0) != (divisor < 0);
  return signsDiffer ? truncatedRemainder + divisor : truncatedRemainder;
}

std::optional<Literal> power(Integer base, Integer exponent) {
  if (exponent < 0 || exponent > 126) return std::nullopt;
  Integer result = 1;
  for (Integer i = 0; i < exponent; ++i) {
    if (__builtin_mul_overflow(result, base, &result)) return std::nullopt;
  }
  return result;
}

std::optional<Literal> onIntegers(Operator op, Integer x, Integer y) {
  // With operands this small, only a product, a power or a left shift can overflow.
  if (!hasAtMostBits(x, 125) || !hasAtMostBits(y, 125)) return std::nullopt;
  Integer product = 0;
  switch (op) {
    case Operator::Add: return x + y;
    case Operator::Sub: return x - y;
    case Operator::Mul: return __builtin_mul_overflow(x, y, &product) ? std::nullopt : std::optional<Literal>(product);
    case Operator::FloorDiv: return (x - floorRemainder(x % y, y)) / y;
    case Operator::Mod: return floorRemainder(x % y, y);
    case Operator::BitAnd: return x & y;
    case Operator::BitOr: return x | y;
    case Operator::BitXor: return x ^ y;
    case Operator::ShiftLeft: return y < 0 || y > 125 ? std::nullopt : onIntegers(Operator::Mul, x, Integer{1} << y);
    case Operator::ShiftRight: return y < 0 ? std::nullopt : std::optional<Literal>(x >> std::min<Integer>(y, 127));
    case Operator::Pow: return power(x, y);
    default: return compare(op, x, y);
  }
}

std::optional<Literal> onFloats(Operator op, double x, double y) {
  switch (op) {
    case Operator::Add: return x + y;
    case Operator::Sub: return x - y;
    case Operator::Mul: return x * y;
    case Operator::TrueDiv: return x / y;
    case Operator::Mod: return std::copysign(floorRemainder(std::fmod(x, y), y), y);
    case Operator::Pow:
      return x > 0 && std::isfinite(std::pow(x, y)) ? std::optional<Literal>(std::pow(x, y)) : std::nullopt;
    default: return compare(op, x, y);
  }
}

}  // namespace

std::optional<Literal> fold(Operator op, const Literal& operand) {
  if (operand.kind == NumberKind::Float) {
    if (op == Operator::Invert) return std::nullopt;
    return op == Operator::Negate ? -operand.real : operand.real;
  }
  if (op == Operator::Invert) return ~operand.integer;
  return onIntegers(op == Operator::Negate ? Operator::Sub : Operator::Add, 0, operand.integer);
}

std::optional<Literal> fold(Operator op, const Literal& left, const Literal& right) {
  const bool divides = op == Operator::TrueDiv || op == Operator::FloorDiv || op == Operator::Mod;
  if (divides && right.toDouble() == 0) userError("division-by-zero", "this divides a constant by zero");
  if (left.kind == NumberKind::Float || right.kind == NumberKind::Float || op == Operator::TrueDiv) {
    if (!hasAtMostBits(left.integer, kDoubleDigits) || !hasAtMostBits(right.integer, kDoubleDigits))
      return std::nullopt;
    return onFloats(op, left.toDouble(), right.toDouble());
  }
  std::optional<Literal> result = onIntegers(op, left.integer, right.integer);
  const bool isBitwise = op == Operator::BitAnd || op == Operator::BitOr || op == Operator::BitXor;
  if (result && isBitwise) result->kind = std::max(left.kind, right.kind);
  return result;
}

}  // namespace tilework::frontend
