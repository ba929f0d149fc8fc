// Floating-point arithmetic. It is done in double and rounded once more, which gives the correctly rounded result for
// everything but fma. The approximate instructions are as exact as the others.
#include <cmath>
#include <limits>

#include "sim/context.h"
#include "sim/decoder.h"
#include "support/narrow_fma.h"

namespace tilework::sim {
namespace {

using In = const Instruction&;
using Bits = uint64_t;

constexpr uint32_t kFlushes = 1;
constexpr uint32_t kSaturates = 2;
constexpr uint32_t kKeepsNaN = 4;
constexpr uint32_t kRectifies = 8;

Bits applyToElement(In in, Bits a, Bits b, Bits c) {
  const Format format = in.type.format;
  const auto read = [&](Bits bits) { return floatValue(in.has(kFlushes) ? flushed(bits, format) : bits, format); };
  const double x = read(a);
  const double y = read(b);
  double result = in.floatFunction(x, y, read(c));
  if (in.has(kKeepsNaN) && std::isunordered(x, y)) result = std::numeric_limits<double>::quiet_NaN();
  if (in.has(kSaturates)) result = saturated(result);
  if (in.has(kRectifies) && result < 0) result = 0;
  const Bits bits = floatBits(result, format, in.rounding);
  return in.has(kFlushes) ? flushed(bits, format) : bits;
}

Bits applyToPair(In in, Bits a, Bits b, Bits c) {
  return applyToElement(in, a, b, c) | applyToElement(in, a >> 16, b >> 16, c >> 16) << 16;
}

Bits applyToPlainF32(In in, Bits a, Bits b, Bits c) {
  constexpr Format kFormat = Format::F32;
  return floatBits(in.floatFunction(floatValue(a, kFormat), floatValue(b, kFormat), floatValue(c, kFormat)), kFormat);
}

double fusedF32(double a, double b, double c) {
  return std::fmaf(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
}

/// div.approx multiplies by a reciprocal, which flushes to zero for the largest divisors.
double approximateQuotient(double a, double b, double) { return std::fabs(b) > 0x1p126 ? a * (0 / b) : a / b; }

struct FloatOp {
  std::string_view opcode;
  size_t inputs;
  FloatFunction function;
};

constexpr FloatOp kFloatOps[] = {
    {"add", 2, [](double a, double b, double) { return a + b; }},
    {"sub", 2, [](double a, double b, double) { return a - b; }},
    {"mul", 2, [](double a, double b, double) { return a * b; }},
    {"fma", 3, [](double a, double b, double c) { return std::fma(a, b, c); }},
    {"mad", 3, [](double a, double b, double c) { return std::fma(a, b, c); }},
    {"div", 2, [](double a, double b, double) { return a / b; }},
    {"min", 2, [](double a, double b, double) { return floatMin(a, b); }},
    {"max", 2, [](double a, double b, double) { return floatMax(a, b); }},
    {"neg", 1, [](double a, double, double) { return -a; }},
    {"abs", 1, [](double a, double, double) { return std::fabs(a); }},
    {"rcp", 1, [](double a, double, double) { return 1 / a; }},
    {"sqrt", 1, [](double a, double, double) { return std::sqrt(a); }},
    {"rsqrt", 1, [](double a, double, double) { return 1 / std::sqrt(a); }},
    {"ex2", 1, [](double a, double, double) { return std::exp2(a); }},
    {"lg2", 1, [](double a, double, double) { return std::log2(a); }},
    {"sin", 1, [](double a, double, double) { return std::sin(a); }},
    {"cos", 1, [](double a, double, double) { return std::cos(a); }},
    {"tanh", 1, [](double a, double, double) { return std::tanh(a); }},
};

void decodeArithmetic(Decoder& decoder, const FloatOp& op) {
  Instruction& out = decoder.out();
  out.type = decoder.takeType();
  out.floatFunction = op.function;
  if (op.inputs == 3 && out.type.bits < 64) out.floatFunction = out.type.bits == 32 ? fusedF32 : fusedNarrow;
  if (decoder.takeOneOf({"approx", "full"}) == 0U && op.opcode == "div") out.floatFunction = approximateQuotient;
  decoder.takeRounding();
  decoder.takeFlag("ftz", kFlushes);
  decoder.takeFlag("sat", kSaturates);
  decoder.takeFlag("NaN", kKeepsNaN);
  decoder.takeFlag("relu", kRectifies);
  decoder.expectOperands(op.inputs + 1);
  decoder.addResults(0);
  for (size_t index = 1; index <= op.inputs; ++index) decoder.addInputs(index, out.type);
  out.run = runBitsFunction;
  out.bitsFunction = out.type.count == 2 ? applyToPair : applyToElement;
  if (out.type.format == Format::F32 && out.flags == 0) out.bitsFunction = applyToPlainF32;
}

Bits copySign(In in, Bits a, Bits b, Bits) {
  const Bits sign = Bits{1} << (in.type.bits - 1);
  return (a & sign) | (b & ~sign);
}

/// `immediate` indexes the modifiers that decodeFloat lists.
Bits testProperty(In in, Bits a, Bits, Bits) {
  const double value = floatValue(a, in.type.format);
  const double smallestNormal = in.type.bits == 32 ? 0x1p-126 : 0x1p-1022;
  const bool subnormal = value != 0 && std::fabs(value) < smallestNormal;
  const std::array holds{std::isfinite(value), std::isinf(value), !std::isnan(value),
                         std::isnan(value),    subnormal,         std::isfinite(value) && !subnormal};
  return holds[in.immediate] ? 1 : 0;
}

}  // namespace

bool decodeFloat(Decoder& decoder) {
  const std::optional<Type> type = decoder.peekType();
  if (!type || !type->isFloat()) return false;
  for (const FloatOp& op : kFloatOps) {
    if (op.opcode != decoder.opcode()) continue;
    decodeArithmetic(decoder, op);
    return true;
  }
  Instruction& out = decoder.out();
  if (decoder.opcode() == "copysign") {
    out.bitsFunction = copySign;
    decoder.addScalarOperands({*type, *type});
  } else if (decoder.opcode() == "testp") {
    out.bitsFunction = testProperty;
    out.immediate = decoder.requireOneOf({"finite", "infinite", "number", "notanumber", "subnormal", "normal"});
    decoder.addScalarOperands({*type});
  } else {
    return false;
  }
  out.type = decoder.takeType();
  out.run = runBitsFunction;
  return true;
}

}  // namespace tilework::sim
