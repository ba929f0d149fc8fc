#include "ir/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "support/error.h"
#include "support/narrow_fma.h"

namespace tilework::ir {
namespace {

const Minifloat& formatOf(Scalar type) {
  switch (type) {
    case Scalar::F16: return kFloat16;
    case Scalar::BF16: return kBFloat16;
    case Scalar::F8E4M3: return kFloat8E4M3;
    case Scalar::F8E5M2: return kFloat8E5M2;
    default: internalError("{} is not a narrow float", nameOf(type));
  }
}

uint64_t integerOp(Opcode code, Scalar type, uint64_t a, uint64_t b) {
  const int64_t signedA = signExtend(type, a);
  const int64_t signedB = signExtend(type, b);
  const uint64_t width = bitsOf(type);
  switch (code) {
    case Opcode::Add: return a + b;
    case Opcode::Sub: return a - b;
    case Opcode::Mul: return a * b;
    case Opcode::MulHiU: return static_cast<uint64_t>(static_cast<__uint128_t>(a) * b >> width);
    case Opcode::DivS: return b == 0 ? 0 : signedB == -1 ? -a : signedA / signedB;
    case Opcode::DivU: return b == 0 ? 0 : a / b;
    case Opcode::RemS: return b == 0 || signedB == -1 ? 0 : signedA % signedB;
    case Opcode::RemU: return b == 0 ? 0 : a % b;
    case Opcode::And: return a & b;
    case Opcode::Or: return a | b;
    case Opcode::Xor: return a ^ b;
    case Opcode::Shl: return b >= width ? 0 : a << b;
    case Opcode::ShrS: return signedA >> std::min(b, width - 1);
    case Opcode::ShrU: return b >= width ? 0 : a >> b;
    case Opcode::MinS: return std::min(signedA, signedB);
    case Opcode::MinU: return std::min(a, b);
    case Opcode::MaxS: return std::max(signedA, signedB);
    case Opcode::MaxU: return std::max(a, b);
    case Opcode::Abs: return signedA < 0 ? -a : a;
    default: internalError("{} is not an integer op", infoOf(code).name);
  }
}

double extreme(bool wantMaximum, bool propagateNan, double a, double b) {
  if (std::isnan(a)) return propagateNan ? a : b;
  if (std::isnan(b)) return propagateNan ? b : a;
  const bool aIsLess = a < b || (a == b && std::signbit(a));
  return aIsLess == wantMaximum ? b : a;
}

/// A double has over twice the digits of the narrower types, so rounding its result again changes nothing.
double floatOp(const ScalarOp& op, double a, double b, double c) {
  switch (op.code) {
    case Opcode::FAdd: return a + b;
    case Opcode::FSub: return a - b;
    case Opcode::FMul: return a * b;
    case Opcode::FDiv: return a / b;
    case Opcode::FRem: return std::fmod(a, b);
    case Opcode::Fma:
      if (op.result == Scalar::F64) return std::fma(a, b, c);
      if (op.result != Scalar::F32) return fusedNarrow(a, b, c);
      return std::fmaf(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
    case Opcode::FMin: return extreme(false, op.attr != 0, a, b);
    case Opcode::FMax: return extreme(true, op.attr != 0, a, b);
    case Opcode::Sqrt: return std::sqrt(a);
    case Opcode::Rsqrt: return 1 / std::sqrt(a);
    case Opcode::Exp: return std::exp(a);
    case Opcode::Exp2: return std::exp2(a);
    case Opcode::Log: return std::log(a);
    case Opcode::Log2: return std::log2(a);
    case Opcode::Sin: return std::sin(a);
    case Opcode::Cos: return std::cos(a);
    case Opcode::Tanh: return std::tanh(a);
    case Opcode::Erf: return std::erf(a);
    case Opcode::Floor: return std::floor(a);
    case Opcode::Ceil: return std::ceil(a);
    default: internalError("{} is not a float op", infoOf(op.code).name);
  }
}

template <typename T>
bool holds(Predicate predicate, T a, T b) {
  switch (predicate) {
    case Predicate::Eq: return a == b;
    case Predicate::Ne: return a != b;
    case Predicate::Lt:
    case Predicate::LtU: return a < b;
    case Predicate::Le:
    case Predicate::LeU: return a <= b;
    case Predicate::Gt:
    case Predicate::GtU: return a > b;
    default: return a >= b;
  }
}

bool compare(Predicate predicate, Scalar type, uint64_t a, uint64_t b) {
  if (isFloat(type)) return holds(predicate, decodeFloat(type, a), decodeFloat(type, b));
  if (predicate >= Predicate::LtU) return holds(predicate, a, b);
  return holds(predicate, signExtend(type, a), signExtend(type, b));
}

uint64_t floatToInt(double value, Scalar type, bool isSigned) {
  if (std::isnan(value)) return 0;
  const int valueBits = bitsOf(type) - (isSigned ? 1 : 0);
  const double limit = std::ldexp(1.0, valueBits);
  const uint64_t largest = valueBits == 0 ? 0 : ~uint64_t{0} >> (64 - valueBits);
  if (value >= limit) return largest;
  if (!isSigned) return value <= 0 ? 0 : static_cast<uint64_t>(value);
  return value <= -limit ? ~largest : static_cast<int64_t>(value);
}

uint64_t intToFloat(uint64_t magnitude, bool negative, Scalar type) {
  // Bits that a double would round away are kept as one sticky bit, so that narrower types round only once.
  const int excess = static_cast<int>(std::bit_width(magnitude)) - std::numeric_limits<double>::digits;
  if (excess > 0 && type != Scalar::F64) {
    const uint64_t dropped = magnitude & ((uint64_t{1} << excess) - 1);
    magnitude = (magnitude - dropped) | (dropped != 0 ? uint64_t{1} << excess : 0);
  }
  const auto value = static_cast<double>(magnitude);
  return encodeFloat(type, negative ? -value : value);
}

}  // namespace

double decodeFloat(Scalar type, uint64_t bits) {
  if (type == Scalar::F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type == Scalar::F64) return std::bit_cast<double>(bits);
  return formatOf(type).decode(static_cast<uint32_t>(bits));
}

uint64_t encodeFloat(Scalar type, double value, Rounding rounding) {
  if (type == Scalar::F64) return std::bit_cast<uint64_t>(value);
  if (type != Scalar::F32) return formatOf(type).encode(value, rounding);
  const auto nearest = static_cast<float>(value);
  const bool overshoots = rounding == Rounding::TowardZero && std::fabs(nearest) > std::fabs(value);
  return std::bit_cast<uint32_t>(nearest) - (overshoots ? 1 : 0);
}

ScalarOp ScalarOp::of(const Function& fn, const Op& op) {
  return {op.code, fn.element(op.result()), fn.element(op.operands.back()), op.attrs.empty() ? 0 : op.attrs[0]};
}

uint64_t ScalarOp::operator()(uint64_t a, uint64_t b, uint64_t c) const {
  const uint64_t signBit = uint64_t{1} << (bitsOf(operand) - 1);
  switch (code) {
    case Opcode::FNeg: return a ^ signBit;
    case Opcode::FAbs: return a & ~signBit;
    case Opcode::Cmp: return compare(static_cast<Predicate>(attr), operand, a, b) ? 1 : 0;
    case Opcode::Select: return a != 0 ? b : c;
    case Opcode::SExt: return truncateTo(result, signExtend(operand, a));
    case Opcode::ZExt:
    case Opcode::Trunc:
    case Opcode::Bitcast:
    case Opcode::Hint: return truncateTo(result, a);
    case Opcode::FCast: return encodeFloat(result, decodeFloat(operand, a), static_cast<Rounding>(attr));
    case Opcode::SToF: return intToFloat((a & signBit) != 0 ? truncateTo(operand, -a) : a, (a & signBit) != 0, result);
    case Opcode::UToF: return intToFloat(a, false, result);
    case Opcode::FToS:
    case Opcode::FToU: return truncateTo(result, floatToInt(decodeFloat(operand, a), result, code == Opcode::FToS));
    case Opcode::AddPtr: return a + static_cast<uint64_t>(signExtend(operand, b)) * attr;
    default: break;
  }
  if (isInt(result)) return truncateTo(result, integerOp(code, result, a, b));
  return encodeFloat(result, floatOp(*this, decodeFloat(result, a), decodeFloat(result, b), decodeFloat(result, c)));
}

}  // namespace tilework::ir
