#include "nvidia/narrow_pairs.h"

#include <algorithm>

#include "nvidia/instructions.h"
#include "support/format.h"

namespace tilework::nvidia {

using namespace ir;

namespace {

constexpr int kMostOperations = 3;
constexpr uint32_t kBothHalves = 0x10001;

/// From the float with these bits on, so many whole numbers have consecutive bits.
struct WholeNumbers {
  uint32_t firstBits;
  int count;
};

WholeNumbers wholeNumbersOf(Scalar type) {
  return type == Scalar::F16 ? WholeNumbers{0x6400, 1024} : WholeNumbers{0x4300, 128};
}

Value onPairs(opt::Simplifier& b, const char* operation, Scalar type, Value x, Value y) {
  return b.compute(strf("{}.rn.{}x2 $0, $1, $2;", operation, floatSuffix(type)), Scalar::I32, {x, y});
}

/// The signed or unsigned byte that an i32 was widened from, as its word and its number in there.
const Op* byteBehind(const Function& fn, Value integer, Opcode widening) {
  const Op* widened = fn.definer(integer, widening);
  const Op* piece = widened != nullptr ? fn.definer(widened->operands[0], Opcode::Extract) : nullptr;
  return piece != nullptr && bitsOf(fn.element(piece->result())) == 8 && bitsOf(fn.element(piece->operands[0])) <= 32
             ? piece
             : nullptr;
}

/// A signed byte is its lower seven bits less its sign bit, each of which fits beside the bits of a whole number.
Value fromSignedBytes(opt::Simplifier& b, Scalar type, const Op& low, const Op& high) {
  const auto wordOf = [&](const Op& piece) { return b.cast(Opcode::ZExt, piece.operands[0], Scalar::I32); };
  const Value bytes = b.compute(strf("prmt.b32 $0, $1, $2, {};", low.attr(0) | (4 + high.attr(0)) << 8), Scalar::I32,
                                {wordOf(low), wordOf(high)});
  const uint32_t whole = wholeNumbersOf(type).firstBits;
  const auto masked = [&](uint32_t mask, uint32_t flip) {
    return b.compute("lop3.b32 $0, $1, $2, $3, 0x6A;", Scalar::I32,
                     {bytes, b.i32(mask * kBothHalves), b.i32(flip * kBothHalves)});
  };
  if (type == Scalar::F16)
    return onPairs(b, "sub", type, masked(0xFF, whole | 0x80), b.i32((whole | 0x80) * kBothHalves));
  return onPairs(b, "sub", type, masked(0x7F, whole), masked(0x80, whole));
}

Value fromIntegers(opt::Simplifier& b, Scalar type, Value low, Value high, bool isSigned) {
  if (b.fn.element(low) != Scalar::I32 || b.fn.element(high) != Scalar::I32) return {};
  const Op* lowByte = byteBehind(b.fn, low, Opcode::SExt);
  const Op* highByte = byteBehind(b.fn, high, Opcode::SExt);
  if (isSigned && lowByte != nullptr && highByte != nullptr) return fromSignedBytes(b, type, *lowByte, *highByte);

  const int64_t least = std::min({b.ranges[low].low, b.ranges[high].low, int64_t{0}});
  const int64_t most = std::max({b.ranges[low].high, b.ranges[high].high, int64_t{0}});
  const WholeNumbers whole = wholeNumbersOf(type);
  if (most - least >= whole.count || (least < 0 && !isSigned)) return {};
  const Value zeros = b.i32(static_cast<uint32_t>(whole.firstBits - least) * kBothHalves);
  return onPairs(b, "sub", type, b.add(b.add(low, b.withConstant(Opcode::Mul, high, 1 << 16)), zeros), zeros);
}

Value pairOf(opt::Simplifier& b, Value low, Value high, int operations) {
  const Op* first = b.fn.definer(low);
  const Op* second = b.fn.definer(high);
  if (first == nullptr || second == nullptr || first->code != second->code) return {};
  const Opcode code = first->code;
  const Scalar type = b.fn.element(low);
  if (code == Opcode::SToF || code == Opcode::UToF)
    return fromIntegers(b, type, first->operands[0], second->operands[0], code == Opcode::SToF);
  if ((code != Opcode::FAdd && code != Opcode::FSub && code != Opcode::FMul) || operations == kMostOperations)
    return {};

  Values words;
  for (const int i : {0, 1}) words.push_back(pairOf(b, first->operands[i], second->operands[i], operations + 1));
  if (!words[0] && !words[1]) return {};
  for (const int i : {0, 1}) {
    if (!words[i]) words[i] = b.emit(Opcode::Pack, Scalar::I32, {first->operands[i], second->operands[i]});
  }
  return onPairs(b, code == Opcode::FAdd ? "add" : code == Opcode::FSub ? "sub" : "mul", type, words[0], words[1]);
}

}  // namespace

Value packConvertedPair(opt::Simplifier& b, Value low, Value high) { return pairOf(b, low, high, 0); }

}  // namespace tilework::nvidia
