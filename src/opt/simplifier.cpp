#include "opt/simplifier.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/scalar.h"

namespace tilework::opt {

using namespace ir;

size_t Simplifier::KeyHash::operator()(const Key& key) const {
  size_t hash = static_cast<size_t>(key.code) * 31 + static_cast<size_t>(key.type.element);
  const auto mix = [&](size_t word) { hash = (hash ^ word) * 0x9E3779B97F4A7C15ULL; };
  for (const Value operand : key.operands) mix(operand.index);
  for (const int64_t attr : key.attrs) mix(attr ^ (attr >> 32));
  return hash;
}

Value Simplifier::emit(Opcode code, const Type& type, Values operands, Attributes attrs) {
  if (!has(code, kPure)) return Builder::emit(code, type, std::move(operands), std::move(attrs));
  // Rules look for constants on the right only.
  if (has(code, kCommutative) && fn.constantBits(operands[0]) && !fn.constantBits(operands[1])) {
    std::swap(operands[0], operands[1]);
  }
  if (const Value simpler = simplify(code, type, operands, attrs)) return simpler;
  return intern({code, type, std::move(operands), std::move(attrs), {}});
}

Value Simplifier::compute(const std::string& text, Scalar type, Values operands) {
  return intern({Opcode::Compute, type, std::move(operands), {0}, text});
}

Value Simplifier::intern(Key key) {
  const auto [entry, isNew] = available_.try_emplace(std::move(key));
  if (!isNew) return entry->second;
  const Key& made = entry->first;
  // Constants go to the top level, where every region shares them. The op that holds the current region follows later.
  const RegionId current = region;
  if (made.code == Opcode::Const) region = Function::bodyId();
  if (region != Function::bodyId()) scoped_.push_back(&made);
  entry->second = Builder::emit(made.code, made.type, made.operands, made.attrs);
  fn[fn.definerId(entry->second)].text = made.text;
  region = current;
  return entry->second;
}

RegionId Simplifier::makeRegion(const std::vector<Type>& argumentTypes,
                                const std::function<Values(const Values&)>& fill) {
  const size_t outer = scoped_.size();
  const RegionId made = Builder::makeRegion(argumentTypes, fill);
  for (; scoped_.size() > outer; scoped_.pop_back()) available_.erase(available_.find(*scoped_.back()));
  return made;
}

void Simplifier::isolate(const std::function<void()>& build) {
  auto outer = std::exchange(available_, {});
  build();
  available_ = std::move(outer);
}

Value Simplifier::simplify(Opcode code, const Type& type, const Values& operands, const Attributes& attrs) {
  if (!has(code, kElementwise)) return operands.size() == 1 ? simplifyShape(code, type, operands[0], attrs) : Value{};
  if (const Value folded = foldConstants(code, type, operands, attrs)) return folded;
  switch (code) {
    case Opcode::Select:
      if (const auto condition = fn.constantBits(operands[0])) return operands[*condition != 0 ? 1 : 2];
      if (operands[1] == operands[2]) return operands[1];
      break;
    case Opcode::Cmp:
      if (const auto answer = ranges.decide(static_cast<Predicate>(attrs[0]), operands[0], operands[1])) {
        return constant(type, *answer ? 1 : 0);
      }
      if (const Value logic = compareTruths(static_cast<Predicate>(attrs[0]), operands)) return logic;
      break;
    case Opcode::AddPtr:
      if (fn.constantBits(operands[1]) == 0U) return operands[0];
      break;
    case Opcode::FMul:
      if (fn.constantBits(operands[1]) == encodeFloat(type.element, 1)) return operands[0];
      break;
    default:
      if (operands.size() == 1) {
        if (const Value simpler = simplifyCast(code, type, operands[0])) return simpler;
      } else if (isInt(type.element)) {
        if (const Value simpler = simplifyInteger(code, type, operands[0], operands[1])) return simpler;
      }
  }
  return type.isTile() && code != Opcode::Hint ? applyBeforeRepeating(code, type, operands, attrs) : Value{};
}

Value Simplifier::foldConstants(Opcode code, const Type& type, const Values& operands, const Attributes& attrs) {
  std::array<uint64_t, 3> bits{};
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto known = fn.constantBits(operands[i]);
    if (!known) return {};
    bits[i] = *known;
  }
  const ScalarOp op{code, type.element, fn.element(operands.back()), attrs.empty() ? 0 : attrs[0]};
  return constant(type, op(bits[0], bits[1], bits[2]));
}

/// f(splat x, broadcast y) is broadcast f(splat x, y), which is less work and keeps scalars visible to analyses.
Value Simplifier::applyBeforeRepeating(Opcode code, const Type& type, const Values& operands, const Attributes& attrs) {
  Shape smaller;
  Values sources;
  for (const Value operand : operands) {
    const Op* op = fn.definer(operand);
    if (op == nullptr || (op->code != Opcode::Splat && op->code != Opcode::Broadcast)) return {};
    sources.push_back(op->operands[0]);
    if (op->code == Opcode::Splat) continue;
    if (!smaller.empty() && smaller != fn.shape(sources.back())) return {};
    smaller = fn.shape(sources.back());
  }
  for (Value& source : sources) source = broadcast(source, smaller);
  return broadcast(emit(code, {type.element, smaller}, std::move(sources), attrs), type.shape);
}

Value Simplifier::simplifyShape(Opcode code, const Type& type, Value operand, const Attributes& attrs) {
  if (code != Opcode::Broadcast && code != Opcode::Reshape && code != Opcode::Transpose) return {};
  if (code == Opcode::Transpose ? std::is_sorted(attrs.begin(), attrs.end()) : fn.type(operand) == type) return operand;
  const Op* source = fn.definer(operand);
  if (source == nullptr) return {};
  if (source->code == Opcode::Splat) return splat(source->operands[0], type.shape);
  if (source->code != code) return {};
  Attributes order;
  for (const int64_t axis : attrs) order.push_back(source->attrs[axis]);
  return emit(code, type, source->operands, std::move(order));
}

Value Simplifier::simplifyCast(Opcode code, const Type& type, Value operand) {
  const Op* source = fn.definer(operand);
  if (code == Opcode::Bitcast && fn.type(operand) == type) return operand;
  if (source == nullptr || source->operands.size() != 1) return {};
  const Value original = source->operands[0];
  const bool extended = source->code == Opcode::SExt || source->code == Opcode::ZExt;
  if (code == Opcode::Trunc && extended && fn.type(original) == type) return original;
  if (source->code == code && (extended || code == Opcode::Trunc || code == Opcode::Bitcast)) {
    return emit(code, type, {original});
  }
  return {};
}

/// Logic keeps truth values in the registers that processors have for them.
Value Simplifier::compareTruths(Predicate predicate, Values operands) {
  for (Value& operand : operands) {
    if (const Op* widening = fn.definer(operand, Opcode::ZExt)) operand = widening->operands[0];
    if (fn.element(operand) != Scalar::I1) return {};
  }
  const Value left = operands[0];
  const Value right = operands[1];
  const auto opposite = [&](Value truth) { return withConstant(Opcode::Xor, truth, 1); };
  switch (predicate) {
    case Predicate::Ne: return apply(Opcode::Xor, {left, right});
    case Predicate::Eq: return apply(Opcode::Xor, {left, opposite(right)});
    case Predicate::GtU: return apply(Opcode::And, {left, opposite(right)});
    case Predicate::GeU: return apply(Opcode::Or, {left, opposite(right)});
    case Predicate::LtU: return apply(Opcode::And, {opposite(left), right});
    case Predicate::LeU: return apply(Opcode::Or, {opposite(left), right});
    default: return {};
  }
}

Value Simplifier::simplifyInteger(Opcode code, const Type& type, Value a, Value b) {
  if (a == b && (code == Opcode::And || code == Opcode::Or)) return a;
  if (a == b && (code == Opcode::Sub || code == Opcode::Xor)) return constant(type, 0);
  if (code == Opcode::Xor) {
    for (const auto& [alone, pair] : {std::pair(a, b), std::pair(b, a)}) {
      const Op* inner = fn.definer(pair, Opcode::Xor);
      if (inner != nullptr && std::ranges::count(inner->operands, alone) > 0)
        return inner->operands[inner->operands[0] == alone ? 1 : 0];
    }
  }
  const bool isSignedDivision = code == Opcode::DivS || code == Opcode::RemS;
  if (isSignedDivision && type.element != Scalar::I1 && ranges[a].nonNegative() && ranges[b].nonNegative()) {
    return apply(code == Opcode::DivS ? Opcode::DivU : Opcode::RemU, {a, b});
  }
  const auto right = fn.constantBits(b);
  if (!right) return {};
  const bool isZero = *right == 0;
  const bool isAllOnes = *right == truncateTo(type.element, ~uint64_t{0});
  switch (code) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Xor:
    case Opcode::Shl:
    case Opcode::ShrS:
    case Opcode::ShrU: return isZero ? a : Value{};
    case Opcode::Or: return isZero ? a : isAllOnes ? b : Value{};
    case Opcode::And: return isZero ? b : isAllOnes ? a : Value{};
    case Opcode::Mul: return isZero ? b : *right == 1 ? a : Value{};
    case Opcode::DivS:
    case Opcode::DivU: return *right == 1 ? a : Value{};
    case Opcode::RemS:
    case Opcode::RemU: return *right == 1 ? constant(type, 0) : Value{};
    default: return {};
  }
}

}  // namespace tilework::opt
