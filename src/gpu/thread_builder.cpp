#include "gpu/thread_builder.h"

#include <algorithm>
#include <array>
#include <map>

namespace tilework::gpu {

using namespace ir;

namespace {
/// Offsets keep this far from the limits of 32 bits, so taking a smaller constant out of one cannot make it wrap.
constexpr int64_t kOffsetMargin = int64_t{1} << 23;
constexpr int kDeepestOffset = 5;
}  // namespace

std::pair<Value, int64_t> ThreadBuilder::splitConstant(Value value) const {
  const Op* op = fn.definer(value);
  if (op == nullptr || (op->code != Opcode::Add && op->code != Opcode::AddPtr)) return {value, 0};
  const auto constant = fn.constantInt(op->operands[1]);
  if (!constant) return {value, 0};
  return {op->operands[0],
          static_cast<int64_t>(static_cast<uint64_t>(*constant) * (op->code == Opcode::AddPtr ? op->attrs[0] : 1))};
}

Value ThreadBuilder::spread(Value index, const std::vector<Bits>& images) {
  std::map<int, uint32_t> bitsByShift;
  for (size_t bit = 0; bit < images.size(); ++bit) {
    for (const Bits target : split(images[bit])) bitsByShift[log2Of(target) - static_cast<int>(bit)] |= 1U << bit;
  }
  Value sum = i32(0);
  for (const auto& [shift, bits] : bitsByShift) {
    const Value picked = withConstant(Opcode::And, index, bits);
    sum = apply(Opcode::Xor, {sum, withConstant(shift < 0 ? Opcode::ShrU : Opcode::Shl, picked, std::abs(shift))});
  }
  return sum;
}

Value ThreadBuilder::noneOf(Value index, uint32_t bits) {
  return compare(Predicate::Eq, withConstant(Opcode::And, index, bits), i32(0));
}

Scalar ThreadBuilder::wordType(Scalar element, int count) {
  return bitsOf(element) >= 32 || count == 1 ? element : intOfBits(std::min(32, bitsOf(element) * count));
}

Values ThreadBuilder::pack(const Values& elements) {
  const Scalar element = fn.element(elements[0]);
  const Scalar word = wordType(element, static_cast<int>(elements.size()));
  if (word == element) return elements;
  const int perWord = bitsOf(word) / bitsOf(element);
  Values words;
  for (auto first = elements.begin(); first != elements.end(); first += perWord) {
    words.push_back(emit(Opcode::Pack, word, {first, first + perWord}));
  }
  return words;
}

Values ThreadBuilder::unpack(const Values& words, Scalar element) {
  const int perWord = bitsOf(fn.element(words[0])) / bitsOf(element);
  Values elements;
  for (const Value word : words) {
    for (int i = 0; i < perWord; ++i) {
      elements.push_back(perWord == 1 ? cast(Opcode::Bitcast, word, element)
                                      : emit(Opcode::Extract, element, {word}, {i}));
    }
  }
  return elements;
}

Value ThreadBuilder::foldPack(Scalar type, const Values& pieces) {
  const Op* first = fn.definer(pieces[0], Opcode::Extract);
  bool isWhole = first != nullptr && bitsOf(fn.element(first->operands[0])) == bitsOf(type);
  bool isConstant = true;
  uint64_t bits = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Op* piece = fn.definer(pieces[i], Opcode::Extract);
    isWhole = isWhole && piece != nullptr && piece->operands == first->operands && piece->attr<size_t>(0) == i;
    const auto known = fn.constantBits(pieces[i]);
    isConstant &= known.has_value();
    bits |= known.value_or(0) << (i * bitsOf(fn.element(pieces[i])));
  }
  if (isConstant) return constant(type, bits);
  return isWhole ? cast(Opcode::Bitcast, first->operands[0], type) : Value{};
}

/// Choosing between the pieces of two words needs no unpacking.
Value ThreadBuilder::blendWords(Scalar type, const Values& pieces) {
  std::array<Values, 3> operands;
  for (const Value piece : pieces) {
    const Op* choice = fn.definer(piece, Opcode::Select);
    if (choice == nullptr) return {};
    for (size_t i = 0; i < operands.size(); ++i) operands[i].push_back(choice->operands[i]);
  }
  const auto wordOf = [&](const Values& parts) {
    const Value word = foldPack(type, parts);
    return word ? word : blendWords(type, parts);
  };
  const Value chosen = wordOf(operands[1]);
  const Value other = wordOf(operands[2]);
  if (!chosen || !other) return {};
  const int bits = bitsOf(fn.element(pieces[0]));
  Value mask = constant(type, 0);
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Value ones = constant(type, ((uint64_t{1} << bits) - 1) << (i * bits));
    mask = apply(Opcode::Or, {mask, select(operands[0][i], ones, constant(type, 0))});
  }
  return apply(Opcode::Xor, {other, apply(Opcode::And, {mask, apply(Opcode::Xor, {chosen, other})})});
}

/// x + c < y is c < y - x unless something wraps. A thread's many indices then need no registers of their own.
Value ThreadBuilder::compareWithConstant(const Values& operands, const Attributes& attrs) {
  const Scalar type = fn.element(operands[0]);
  const auto predicate = static_cast<Predicate>(attrs[0]);
  if (!isInt(type) || bitsOf(type) < 32 || predicate >= Predicate::LtU) return {};
  const auto [left, offset] = splitConstant(operands[0]);
  const auto isExact = [&](Opcode code, analysis::Range a, analysis::Range b) {
    const analysis::Range result = analysis::rangeAfter(code, type, a, b);
    return result.low > analysis::Range::full(type).low || result.high < analysis::Range::full(type).high;
  };
  if (offset == 0 || !isExact(Opcode::Add, ranges[left], {offset, offset}) ||
      !isExact(Opcode::Sub, ranges[operands[1]], ranges[left]))
    return {};
  return compare(predicate, constant(type, offset), sub(operands[1], left));
}

Value ThreadBuilder::floatConstantOut(Opcode code, const Values& operands) {
  const auto [left, leftConstant] = splitConstant(operands[0]);
  const auto [right, rightConstant] = splitConstant(operands[1]);
  const auto literal = fn.constantBits(operands[1]);
  const auto plus = [&](Value value, uint64_t bits) { return add(value, constant(fn.type(value), bits)); };
  if (code == Opcode::Sub && literal) return plus(operands[0], -*literal);
  if (const Op* sum = fn.definer(left, Opcode::Add);
      code == Opcode::Sub && sum != nullptr && sum->operands[0] == operands[1]) {
    return plus(sum->operands[1], leftConstant);
  }
  if (leftConstant == 0 && rightConstant == 0) return {};
  if (code == Opcode::Mul) return literal ? plus(mul(left, operands[1]), *literal * leftConstant) : Value{};
  if (literal) return plus(left, *literal + leftConstant);
  const uint64_t sign = code == Opcode::Add ? 1 : -1;
  return plus(apply(code, {left, right}), leftConstant + sign * rightConstant);
}

/// Like splitConstant, but also through widening, which is right for offsets because they do not wrap.
std::pair<Value, int64_t> ThreadBuilder::splitOffset(Value offset, int depth) {
  const Op* op = fn.definer(offset);
  if (op == nullptr || depth == kDeepestOffset) return {offset, 0};
  const int64_t literal =
      op->operands.size() == 2 ? fn.constantInt(op->operands[1]).value_or(kOffsetMargin) : kOffsetMargin;
  const bool isSmall = literal > -kOffsetMargin && literal < kOffsetMargin;
  const bool widens = op->code == Opcode::SExt && fn.element(op->operands[0]) == Scalar::I32;
  if (!widens && op->code != Opcode::Add && !(op->code == Opcode::Mul && isSmall)) return {offset, 0};

  auto [rest, constant] = splitOffset(op->operands[0], depth + 1);
  Values operands{rest};
  if (op->code == Opcode::Mul) {
    operands.push_back(op->operands[1]);
    constant *= literal;
  } else if (op->code == Opcode::Add) {
    const auto other =
        isSmall ? std::pair(this->constant(fn.type(offset), 0), literal) : splitOffset(op->operands[1], depth + 1);
    operands.push_back(other.first);
    constant += other.second;
  }
  if (constant == 0 || std::abs(constant) >= kOffsetMargin) return {offset, 0};
  return {emit(op->code, fn.type(offset), operands), constant};
}

Value ThreadBuilder::splitAddress(Value pointer, Value offset, int64_t bytes) {
  const auto [base, baseBytes] = splitConstant(pointer);
  const auto advanced = [&](Value from, uint64_t by) { return addPtr(from, constant(Scalar::I64, by), 1); };
  if (const auto literal = fn.constantInt(offset)) {
    const bool isCanonical = baseBytes == 0 && bytes == 1 && fn.element(offset) == Scalar::I64;
    return isCanonical ? Value{} : advanced(base, baseBytes + static_cast<uint64_t>(*literal) * bytes);
  }
  const auto [rest, elements] = splitOffset(offset, 0);
  if (baseBytes == 0 && elements == 0) return {};
  return advanced(addPtr(base, rest, static_cast<int>(bytes)), baseBytes + elements * bytes);
}

Value ThreadBuilder::simplify(Opcode code, const Type& type, const Values& operands, const Attributes& attrs) {
  if (code == Opcode::Hint) return operands[0];
  if (code == Opcode::Pack) {
    const Value word = foldPack(type.element, operands);
    return word || bitsOf(type.element) > 32 ? word : blendWords(type.element, operands);
  }
  if (code == Opcode::Extract) {
    const Op* packed = fn.definer(operands[0], Opcode::Pack);
    const bool matches = packed != nullptr && bitsOf(fn.element(packed->operands[0])) == bitsOf(type.element);
    return matches ? cast(Opcode::Bitcast, packed->operands[attrs[0]], type.element) : Value{};
  }
  if (const Value simpler = Simplifier::simplify(code, type, operands, attrs)) return simpler;
  if (code == Opcode::Cmp) return compareWithConstant(operands, attrs);
  // Bits above the mask's cannot carry down into them.
  if (const auto mask = code == Opcode::And ? fn.constantBits(operands[1]) : std::nullopt) {
    const auto [rest, offset] = splitConstant(operands[0]);
    if (offset != 0 && std::countr_zero<uint64_t>(offset) >= static_cast<int>(std::bit_width(*mask)))
      return apply(code, {rest, operands[1]});
  }
  // A narrow value is chosen more cheaply once it has a register to itself.
  if (const Op* choice = code == Opcode::FCast ? fn.definer(operands[0], Opcode::Select) : nullptr;
      choice != nullptr && bitsOf(type.element) > bitsOf(fn.element(operands[0])) &&
      (fn.constantBits(choice->operands[2]) || fn.definer(choice->operands[1], Opcode::Extract) != nullptr)) {
    return select(choice->operands[0], emit(code, type, {choice->operands[1]}, attrs),
                  emit(code, type, {choice->operands[2]}, attrs));
  }
  if (code == Opcode::AddPtr) return splitAddress(operands[0], operands[1], attrs[0]);
  const bool isLinear = code == Opcode::Add || code == Opcode::Sub || code == Opcode::Mul;
  return isLinear && bitsOf(type.element) >= 32 ? floatConstantOut(code, operands) : Value{};
}

}  // namespace tilework::gpu
