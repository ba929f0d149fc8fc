// Integer arithmetic, logic and bit fields.
#include <algorithm>

#include "sim/context.h"
#include "sim/decoder.h"

namespace tilework::sim {
namespace {

using In = const Instruction&;
using Bits = uint64_t;

constexpr uint32_t kClamps = 1;

bool isLess(Type type, Bits a, Bits b) {
  return type.isSigned() ? signExtended(a, type.bits) < signExtended(b, type.bits)
                         : lowBits(a, type.bits) < lowBits(b, type.bits);
}

Bits wideProduct(In in, Bits a, Bits b) { return extended(a, in.type) * extended(b, in.type); }

Bits highProduct(In in, Bits a, Bits b) {
  if (in.type.bits < 64) return wideProduct(in, a, b) >> in.type.bits;
  if (!in.type.isSigned()) return static_cast<Bits>(static_cast<__uint128_t>(a) * b >> 64);
  return static_cast<Bits>(static_cast<__int128_t>(static_cast<int64_t>(a)) * static_cast<int64_t>(b) >> 64);
}

/// PTX leaves division by zero unspecified; the hardware gives all ones, and does not trap.
Bits quotient(In in, Bits a, Bits b, Bits) {
  a = extended(a, in.type);
  b = extended(b, in.type);
  if (b == 0) return ~Bits{0};
  if (!in.type.isSigned()) return a / b;
  return b == ~Bits{0} ? 0 - a : static_cast<int64_t>(a) / static_cast<int64_t>(b);
}

Bits remainder(In in, Bits a, Bits b, Bits) {
  return lowBits(b, in.type.bits) == 0 ? ~Bits{0} : a - quotient(in, a, b, 0) * b;
}

Bits shiftLeft(In in, Bits a, Bits b, Bits) { return lowBits(b, 32) >= in.type.bits ? 0 : a << lowBits(b, 32); }

Bits shiftRight(In in, Bits a, Bits b, Bits) {
  const Bits count = lowBits(b, 32);
  if (in.type.isSigned()) return signExtended(a, in.type.bits) >> std::min<Bits>(count, 63);
  return count >= in.type.bits ? 0 : lowBits(a, in.type.bits) >> count;
}

Bits funnelCount(In in, Bits c) { return in.has(kClamps) ? std::min<Bits>(lowBits(c, 32), 32) : c & 31; }
Bits funnelLeft(In in, Bits a, Bits b, Bits c) { return (b << 32 | lowBits(a, 32)) << funnelCount(in, c) >> 32; }
Bits funnelRight(In in, Bits a, Bits b, Bits c) { return (b << 32 | lowBits(a, 32)) >> funnelCount(in, c); }

Bits permuteBytes(In, Bits a, Bits b, Bits selectors) {
  const Bits bytes = b << 32 | lowBits(a, 32);
  Bits result = 0;
  for (int index = 0; index < 4; ++index, selectors >>= 4) {
    const Bits byte = bytes >> (selectors & 7) * 8 & 0xFF;
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xFF : byte) << index * 8;
  }
  return result;
}

Bits extractField(In in, Bits a, Bits b, Bits c) {
  const int start = static_cast<int>(b & 0xFF);
  const int length = std::min(static_cast<int>(c & 0xFF), in.type.bits - start);
  if ((c & 0xFF) == 0) return 0;
  if (length <= 0) return shiftRight(in, a, 64, 0);
  return in.type.isSigned() ? signExtended(a >> start, length) : lowBits(a >> start, length);
}

Bits lookUpTruthTable(In in, Bits a, Bits b, Bits c) {
  Bits result = 0;
  for (int row = 0; row < 8; ++row) {
    if ((in.immediate >> row & 1) == 0) continue;
    result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
  }
  return result;
}

Bits reverseBits(In in, Bits a, Bits, Bits) {
  Bits result = 0;
  for (int bit = 0; bit < in.type.bits; ++bit) result = result << 1 | (a >> bit & 1);
  return result;
}

Bits findHighestBit(In in, Bits a, Bits, Bits) {
  const Bits value = extended(a, in.type);
  const int width = std::bit_width(in.type.isSigned() && static_cast<int64_t>(value) < 0 ? ~value : value);
  return width != 0 && in.immediate != 0 ? in.type.bits - width : width - 1;
}

Step runInsertField(Context& context) {
  for (const int lane : context.lanes()) {
    const Bits start = context.input(2)[lane] & 0xFF;
    const int length = std::min(static_cast<int>(context.input(3)[lane] & 0xFF), 64);
    const Bits mask = length == 0 || start >= 64 ? 0 : lowBits(~Bits{0}, length) << start;
    context.result(0)[lane] = (context.input(1)[lane] & ~mask) | (context.input(0)[lane] << start % 64 & mask);
  }
  return Step::Done;
}

struct IntegerOp {
  std::string_view opcode;
  std::string_view modifier;
  size_t inputs;
  BitsFunction function;
};

constexpr IntegerOp kIntegerOps[] = {
    {"add", "", 2, [](In, Bits a, Bits b, Bits) { return a + b; }},
    {"sub", "", 2, [](In, Bits a, Bits b, Bits) { return a - b; }},
    {"mul", "lo", 2, [](In, Bits a, Bits b, Bits) { return a * b; }},
    {"mul", "hi", 2, [](In in, Bits a, Bits b, Bits) { return highProduct(in, a, b); }},
    {"mul", "wide", 2, [](In in, Bits a, Bits b, Bits) { return wideProduct(in, a, b); }},
    {"mad", "lo", 3, [](In, Bits a, Bits b, Bits c) { return a * b + c; }},
    {"mad", "hi", 3, [](In in, Bits a, Bits b, Bits c) { return highProduct(in, a, b) + c; }},
    {"mad", "wide", 3, [](In in, Bits a, Bits b, Bits c) { return wideProduct(in, a, b) + c; }},
    {"div", "", 2, quotient},
    {"rem", "", 2, remainder},
    {"neg", "", 1, [](In, Bits a, Bits, Bits) { return 0 - a; }},
    {"abs", "", 1, [](In in, Bits a, Bits, Bits) { return isLess(in.type, a, 0) ? 0 - a : a; }},
    {"min", "", 2, [](In in, Bits a, Bits b, Bits) { return isLess(in.type, a, b) ? a : b; }},
    {"max", "", 2, [](In in, Bits a, Bits b, Bits) { return isLess(in.type, a, b) ? b : a; }},
    {"and", "", 2, [](In, Bits a, Bits b, Bits) { return a & b; }},
    {"or", "", 2, [](In, Bits a, Bits b, Bits) { return a | b; }},
    {"xor", "", 2, [](In, Bits a, Bits b, Bits) { return a ^ b; }},
    {"not", "", 1, [](In, Bits a, Bits, Bits) { return ~a; }},
    {"cnot", "", 1, [](In in, Bits a, Bits, Bits) -> Bits { return lowBits(a, in.type.bits) == 0 ? 1 : 0; }},
    {"lop3", "", 3, lookUpTruthTable},
    {"shl", "", 2, shiftLeft},
    {"shr", "", 2, shiftRight},
    {"shf", "l", 3, funnelLeft},
    {"shf", "r", 3, funnelRight},
    {"prmt", "", 3, permuteBytes},
    {"bfe", "", 3, extractField},
    {"bfi", "", 4, nullptr},
    {"popc", "", 1, [](In in, Bits a, Bits, Bits) -> Bits { return std::popcount(lowBits(a, in.type.bits)); }},
    {"clz", "", 1,
     [](In in, Bits a, Bits, Bits) -> Bits { return in.type.bits - std::bit_width(lowBits(a, in.type.bits)); }},
    {"brev", "", 1, reverseBits},
    {"bfind", "", 1, findHighestBit},
};

}  // namespace

bool decodeInteger(Decoder& decoder) {
  const std::optional<Type> type = decoder.peekType();
  if (!type || type->isFloat()) return false;
  for (const IntegerOp& op : kIntegerOps) {
    if (op.opcode != decoder.opcode() || (!op.modifier.empty() && !decoder.take(op.modifier))) continue;
    Instruction& out = decoder.out();
    out.type = decoder.takeType();
    out.bitsFunction = op.function;
    out.run = op.opcode == "bfi" ? runInsertField : runBitsFunction;
    if (op.opcode == "shf" && decoder.requireOneOf({"wrap", "clamp"}) == 1) out.flags = kClamps;
    if (op.opcode == "bfind" && decoder.take("shiftamt")) out.immediate = 1;
    if (op.opcode == "lop3") out.immediate = decoder.integer(4);
    decoder.expectOperands(op.inputs + (op.opcode == "lop3" ? 2 : 1));
    decoder.addResults(0);
    for (size_t index = 1; index <= op.inputs; ++index) decoder.addInputs(index, out.type);
    return true;
  }
  return false;
}

}  // namespace tilework::sim
