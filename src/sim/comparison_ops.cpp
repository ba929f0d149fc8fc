// setp and set.
#include "sim/context.h"
#include "sim/decoder.h"

namespace tilework::sim {
namespace {

/// A comparison is the set of relations under which it holds.
constexpr uint32_t kLess = 1;
constexpr uint32_t kEqual = 2;
constexpr uint32_t kGreater = 4;
constexpr uint32_t kUnordered = 8;

constexpr std::pair<std::string_view, uint32_t> kComparisons[] = {
    {"eq", kEqual},
    {"ne", kLess | kGreater},
    {"lt", kLess},
    {"le", kLess | kEqual},
    {"gt", kGreater},
    {"ge", kGreater | kEqual},
    {"lo", kLess},
    {"ls", kLess | kEqual},
    {"hi", kGreater},
    {"hs", kGreater | kEqual},
    {"equ", kEqual | kUnordered},
    {"neu", kLess | kGreater | kUnordered},
    {"ltu", kLess | kUnordered},
    {"leu", kLess | kEqual | kUnordered},
    {"gtu", kGreater | kUnordered},
    {"geu", kGreater | kEqual | kUnordered},
    {"num", kLess | kEqual | kGreater},
    {"nan", kUnordered},
};

constexpr uint32_t kFlushes = 1;
constexpr uint32_t kAnd = 2;
constexpr uint32_t kOr = 4;
constexpr uint32_t kXor = 8;
constexpr uint32_t kNegatesThird = 16;

template <typename Number>
uint32_t relation(Number a, Number b) {
  if (a == b) return kEqual;
  if (a < b) return kLess;
  return a > b ? kGreater : kUnordered;
}

bool holds(const Instruction& in, uint64_t a, uint64_t b) {
  const Type type = in.sourceType;
  uint32_t found = 0;
  if (type.isFloat()) {
    const auto read = [&](uint64_t bits) {
      return floatValue(in.has(kFlushes) ? flushed(bits, type.format) : bits, type.format);
    };
    found = relation(read(a), read(b));
  } else if (type.isSigned()) {
    found = relation(signExtended(a, type.bits), signExtended(b, type.bits));
  } else {
    found = relation(lowBits(a, type.bits), lowBits(b, type.bits));
  }
  return (found & in.immediate) != 0;
}

bool combined(const Instruction& in, bool value, uint64_t thirdBits) {
  const bool third = ((thirdBits & 1) != 0) != in.has(kNegatesThird);
  if (in.has(kAnd)) return value && third;
  if (in.has(kOr)) return value || third;
  return in.has(kXor) ? value != third : value;
}

/// A second result gets the upper halves' comparison of a packed type, and otherwise the complement.
Step runSetp(Context& context) {
  const Instruction& in = context.instruction;
  for (const int lane : context.lanes()) {
    const uint64_t a = context.input(0)[lane];
    const uint64_t b = context.input(1)[lane];
    const uint64_t third = context.input(in.inputs.size() - 1)[lane];
    const bool first = holds(in, a, b);
    context.result(0)[lane] = combined(in, first, third) ? 1 : 0;
    if (in.results.size() == 1) continue;
    const bool second = in.sourceType.count == 2 ? holds(in, a >> 16, b >> 16) : !first;
    context.result(1)[lane] = combined(in, second, third) ? 1 : 0;
  }
  return Step::Done;
}

uint64_t set(const Instruction& in, uint64_t a, uint64_t b, uint64_t third) {
  const uint64_t truth = in.type.isFloat() ? floatBits(1, in.type.format) : ~uint64_t{0};
  const uint64_t low = combined(in, holds(in, a, b), third) ? truth : 0;
  if (in.sourceType.count == 1) return low;
  return lowBits(low, 16) | (combined(in, holds(in, a >> 16, b >> 16), third) ? truth << 16 : 0);
}

}  // namespace

bool decodeComparison(Decoder& decoder) {
  if (decoder.opcode() != "setp" && decoder.opcode() != "set") return false;
  Instruction& out = decoder.out();
  out.run = runSetp;
  if (decoder.opcode() == "set") {
    out.type = decoder.takeType();
    out.run = runBitsFunction;
    out.bitsFunction = set;
  }
  out.sourceType = decoder.takeType();
  for (const auto& [name, relations] : kComparisons) {
    if (out.immediate == 0 && decoder.take(name)) out.immediate = relations;
  }
  if (out.immediate == 0) decoder.unsupported("this comparison");
  decoder.takeFlag("ftz", kFlushes);
  decoder.takeFlag("and", kAnd);
  decoder.takeFlag("or", kOr);
  decoder.takeFlag("xor", kXor);
  const bool combines = out.has(kAnd | kOr | kXor);
  decoder.expectOperands(combines ? 4 : 3);
  decoder.addResults(0);
  decoder.addInputs(1, out.sourceType);
  decoder.addInputs(2, out.sourceType);
  if (combines && decoder.addPredicate(3)) out.flags |= kNegatesThird;
  return true;
}

}  // namespace tilework::sim
