#include "cpu/run.h"

#include <algorithm>
#include <cstdlib>

#include "llvm/conversions.h"
#include "support/error.h"

namespace tilework::cpu {

using namespace ir;

namespace {

/// A larger step is more likely a hash's than an index's.
constexpr int64_t kLargestStep = 1 << 16;
/// Of elements that are still loaded together with those between them.
constexpr int kWidestSpacing = 4;

bool isIndexType(Scalar type) { return type == Scalar::I32 || type == Scalar::I64 || type == Scalar::Ptr; }

}  // namespace

const Node* Run::linear(Value first, int64_t step) {
  const Node*& node = linears_[{first, step}];
  if (node == nullptr) node = keep({.type = b_.fn.element(first), .first = first, .step = step});
  return node;
}

std::optional<int64_t> Run::stepOf(const Node& node) const {
  const Node& a = *node.operands.front();
  const Node& b = *node.operands.back();
  if (!isIndexType(node.type) || !a.first || !b.first) return std::nullopt;
  const auto factorOf = [&](const Node& factor) -> int64_t {
    const int64_t value = factor.isUniform() ? b_.fn.constantInt(factor.first).value_or(0) : 0;
    return value >= -kLargestStep && value <= kLargestStep ? value : 0;
  };
  int64_t step = 0;
  switch (node.code) {
    case Opcode::Add: step = a.step + b.step; break;
    case Opcode::Sub: step = a.step - b.step; break;
    case Opcode::AddPtr: step = a.step + b.step * node.attrs[0]; break;
    case Opcode::Mul: step = a.step * factorOf(b) + b.step * factorOf(a); break;
    case Opcode::Shl: step = factorOf(b) > 0 && factorOf(b) < 16 ? a.step * (1 << factorOf(b)) : 0; break;
    case Opcode::SExt:
    case Opcode::Trunc: step = a.step; break;
    default: break;
  }
  return step != 0 && std::abs(step) <= kLargestStep ? std::optional(step) : std::nullopt;
}

const Node* Run::apply(Opcode code, Scalar type, std::vector<const Node*> operands, Attributes attrs) {
  Node node{code, type, std::move(operands), std::move(attrs)};
  const auto firstElement = [&] {
    Values firsts;
    for (const Node* operand : node.operands) firsts.push_back(operand->first);
    return b_.emit(code, type, firsts, node.attrs);
  };
  if (std::all_of(node.operands.begin(), node.operands.end(), [](const Node* each) { return each->isUniform(); })) {
    return linear(firstElement());
  }
  if (const auto step = stepOf(node)) {
    node.first = firstElement();
    node.step = *step;
    node.ignoresWrapping = code == Opcode::SExt && node.operands[0]->code != Opcode::Iota;
    for (const Node* operand : node.operands) node.ignoresWrapping |= operand->ignoresWrapping;
    return keep(std::move(node));
  }
  noteRepetition(node);
  if (node.coarse == nullptr && (code == Opcode::ZExt || (code >= Opcode::DivS && code <= Opcode::RemU))) {
    if (const Node* simpler = assumeNoWrap(node)) return simpler;
  }
  return keep(std::move(node));
}

void Run::noteRepetition(Node& node) {
  const Node& a = *node.operands.front();
  const Node& b = *node.operands.back();
  const bool shifts = node.code == Opcode::ShrS || node.code == Opcode::ShrU;
  if (shifts || node.code == Opcode::DivS || node.code == Opcode::DivU) {
    const int64_t known = b.isUniform() ? b_.fn.constantInt(b.first).value_or(0) : 0;
    const int64_t period = shifts && known > 0 && known < 8 ? 1 << known : shifts ? 0 : known;
    if (!length_ || !a.first || a.step != 1 || a.ignoresWrapping || period < 2 || lanes_ % period != 0) return;
    const Expression start = b_(a.first);
    const Value fits = (start & (period - 1)).equals(0) & (start >= 0);
    if (b_.fn.constantBits(fits) != 1U || b_.fn.constantInt(start).value_or(INT32_MAX) > kLargestStep)
      shorten(fits, start.like(analysis::Range::full(a.type).high) - start);
    giveUpUnless(fits);
    node.coarse = linear(start.apply(Opcode::DivU, period), 1);
    node.period = static_cast<int>(period);
    return;
  }
  const bool isAffine = node.code == Opcode::AddPtr || node.code == Opcode::SExt || node.code == Opcode::Trunc ||
                        node.code == Opcode::Shl || (node.code >= Opcode::Add && node.code <= Opcode::Mul);
  const Node& repeated = a.coarse != nullptr ? a : b;
  if (!isAffine || repeated.coarse == nullptr) return;
  std::vector<const Node*> operands = node.operands;
  for (const Node*& operand : operands) {
    if (operand != &repeated && !operand->isUniform()) return;
    if (operand == &repeated) operand = repeated.coarse;
  }
  const Node* coarse = apply(node.code, node.type, std::move(operands), node.attrs);
  node.coarse = coarse->first ? coarse : nullptr;
  node.period = repeated.period;
}

void Run::shorten(Value holds, Value last) {
  assumesAnything_ = true;
  Expression length = b_(length_);
  // Lengths are far below 2^32, so the clamp keeps the sum from wrapping.
  if (last)
    length = (b_(last).cast(Opcode::ZExt, Scalar::I64).apply(Opcode::MinU, UINT32_MAX) + 1).apply(Opcode::MinU, length);
  length_ = length.where(holds, 0);
}

const Node* Run::assumeNoWrap(const Node& node) {
  const Node& a = *node.operands.front();
  const Node& b = *node.operands.back();
  if (!length_ || !a.first || a.step != 1 || a.ignoresWrapping) return nullptr;
  const Expression start = b_(a.first);
  if (node.code == Opcode::ZExt) {
    shorten(b_.boolean(true), start ^ -1);
    return linear(start.cast(node.code, node.type), 1);
  }
  if (!b.isUniform() || b_.fn.constantInt(b.first).value_or(lanes_) < lanes_) return nullptr;
  // The first element may lead to a load before the loop, so it has to be right even if the run is empty.
  const Expression divisor = b_(b.first);
  const bool isSigned = node.code == Opcode::DivS || node.code == Opcode::RemS;
  const Expression rest = start.apply(isSigned ? Opcode::RemS : Opcode::RemU, divisor);
  const Expression beforeOverflow = start.like(analysis::Range::full(a.type).high) - start;
  shorten(start >= 0, beforeOverflow);
  const Expression beforeMultiple = divisor - rest - 1;
  shorten(divisor > 0, beforeMultiple);
  const bool isQuotient = node.code == Opcode::DivS || node.code == Opcode::DivU;
  return isQuotient ? linear(start.apply(node.code, divisor)) : linear(rest, 1);
}

bool Run::assumeOrder(const Node& comparison) {
  const Node* small = comparison.operands[0];
  const Node* large = comparison.operands[1];
  const auto predicate = static_cast<Predicate>(comparison.attrs[0]);
  const int period = small->coarse != nullptr && large->isUniform() ? small->period : 1;
  if (period > 1) small = small->coarse;
  const Value left = small->first;
  const Value right = large->first;
  if (!left || !right || !isInt(small->type) || predicate < Predicate::Lt) return false;
  const auto isAnyOf = [&](auto... wanted) { return ((predicate == wanted) || ...); };
  if (isAnyOf(Predicate::Gt, Predicate::Ge, Predicate::GtU, Predicate::GeU)) std::swap(small, large);
  const int64_t closing = small->step - large->step;
  if (predicate >= Predicate::LtU && (closing <= 0 || !large->isUniform())) return false;

  const Value holds = b_.compare(predicate, left, right);
  const bool isStrict = isAnyOf(Predicate::Lt, Predicate::Gt, Predicate::LtU, Predicate::GtU);
  const Expression slack = b_(large->first) - small->first - (isStrict ? 1 : 0);
  const auto last = [&] {
    const Expression steps = slack.apply(Opcode::DivU, closing);
    if (period == 1) return steps;
    return steps.cast(Opcode::ZExt, Scalar::I64).apply(Opcode::MinU, UINT32_MAX) * period + (period - 1);
  };
  shorten(holds, closing > 0 ? last() : Value{});
  if (closing >= 0) giveUpUnless(holds);
  return true;
}

const Node* Run::assume(const Node* mask) {
  if (assumedTrue_.contains(mask) || (mask->isUniform() && b_.fn.constantBits(mask->first) == 1U)) return nullptr;
  if (!length_) return mask;
  if (mask->isUniform()) {
    shorten(mask->first);
    giveUpUnless(mask->first);
  } else if (mask->code == Opcode::And) {
    const Node* left = assume(mask->operands[0]);
    const Node* right = assume(mask->operands[1]);
    if (left != nullptr || right != nullptr) return mask;
  } else if (mask->code != Opcode::Cmp || !assumeOrder(*mask)) {
    return mask;
  }
  assumedTrue_.insert(mask);
  return nullptr;
}

const Node* Run::load(Scalar type, const Node* pointer, const Node* mask, const Node* other, bool isVolatile) {
  if (pointer->isUniform() && (mask == nullptr || (mask->isUniform() && other->isUniform()))) {
    return linear(mask == nullptr ? b_.load(type, pointer->first)
                                  : b_.load(type, pointer->first, mask->first, other->first, isVolatile));
  }
  return keep({Opcode::Load, type, {pointer, mask != nullptr ? assume(mask) : nullptr, other}, attributes(isVolatile)});
}

const Node* Run::place(const Buffer& buffer, const Index& index) {
  const Node* pointer = linear(frame_.addressOf(buffer));
  const std::vector<int64_t> strides = buffer.strides();
  for (size_t axis = 0; axis < index.size(); ++axis) {
    pointer = apply(Opcode::AddPtr, Scalar::Ptr, {pointer, index[axis]}, {strides[axis]});
  }
  return pointer;
}

const Node* Run::read(const Buffer& buffer, const Index& index) {
  return load(buffer.type.element, place(buffer, index), nullptr, nullptr, false);
}

const Node* Run::at(Value value, const Index& index) {
  if (const Value scalar = frame_.scalars.get(value)) return linear(scalar);
  if (const auto found = resolved_.find({value, index}); found != resolved_.end()) return found->second;
  const std::optional<Buffer> home = frame_.homes.get(value);
  const Node* node = home ? read(*home, index) : compute(*frame_.fn.definer(value), value, index);
  return resolved_[{value, index}] = node;
}

const Node* Run::withConstant(Opcode code, const Node* index, int64_t value) {
  return value == 1 ? index : apply(code, Scalar::I64, {index, constant(value)});
}

Index Run::reshaped(const Index& index, const Shape& from, const Shape& to) {
  // The axes fall into groups of equal size on both sides, and only within a group does the index need arithmetic.
  Index result(to.size(), constant(0));
  size_t source = 0;
  for (size_t first = 0, end = 0; first < to.size(); first = end) {
    int64_t size = to[end++];
    const Node* flat = nullptr;
    for (int64_t taken = 1; taken != size;) {
      if (taken > size) {
        size *= to[end++];
      } else if (const int extent = from[source++]; extent > 1) {
        taken *= extent;
        const Node* next = index[source - 1];
        flat =
            flat == nullptr ? next : apply(Opcode::Add, Scalar::I64, {withConstant(Opcode::Mul, flat, extent), next});
      }
    }
    for (size_t axis = first; axis < end; ++axis) {
      if (to[axis] == 1) continue;
      size /= to[axis];
      const Node* quotient = withConstant(Opcode::DivU, flat, size);
      result[axis] = axis == first ? quotient : withConstant(Opcode::RemU, quotient, to[axis]);
    }
  }
  return result;
}

const Node* Run::compute(const Op& op, Value result, const Index& index) {
  const Function& fn = frame_.fn;
  const Scalar type = fn.element(result);
  const auto operand = [&](size_t i) { return at(op.operands[i], index); };
  if (has(op.code, kElementwise)) {
    std::vector<const Node*> operands(op.operands.size());
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = operand(i);
    return apply(op.code, type, std::move(operands), op.attrs);
  }
  Index inner = index;
  switch (op.code) {
    case Opcode::Load: {
      const Index operands{operand(0), operand(1), operand(2)};
      return load(type, operands[0], operands[1], operands[2], op.attr(0) != 0);
    }
    case Opcode::Iota:
      if (!index[0]->first) return apply(Opcode::Trunc, type, index);
      return linear(b_.resize(index[0]->first, type), index[0]->step);
    case Opcode::Splat: return at(op.operands[0], {});
    case Opcode::Broadcast:
      for (size_t axis = 0; axis < inner.size(); ++axis) {
        if (fn.shape(op.operands[0])[axis] == 1) inner[axis] = constant(0);
      }
      break;
    case Opcode::Transpose:
      for (size_t axis = 0; axis < inner.size(); ++axis) inner[op.attrs[axis]] = index[axis];
      break;
    case Opcode::Reshape: inner = reshaped(index, fn.shape(result), fn.shape(op.operands[0])); break;
    case Opcode::Split: inner.push_back(constant(result == op.results[0] ? 0 : 1)); break;
    case Opcode::Gather: inner[op.attr(0)] = apply(Opcode::SExt, Scalar::I64, {operand(1)}); break;
    case Opcode::Join: {
      inner.pop_back();
      const Node* isSecond = apply(Opcode::Trunc, Scalar::I1, {index.back()});
      return apply(Opcode::Select, type, {isSecond, at(op.operands[1], inner), at(op.operands[0], inner)});
    }
    default: internalError("the CPU target cannot run {}", infoOf(op.code).name);
  }
  return at(op.operands[0], inner);
}

int Run::weight() const {
  int total = 0;
  for (const Node& node : nodes_) {
    if (node.first || node.type == Scalar::I1) continue;
    const bool isGather =
        node.code == Opcode::Load && std::abs(node.operands[0]->step) > int64_t{kWidestSpacing} * bytesOf(node.type);
    const bool isExpanded = isGather || node.type == Scalar::Ptr || node.code == Opcode::FRem ||
                            (node.code >= Opcode::DivS && node.code <= Opcode::RemU) ||
                            (node.code >= Opcode::Sqrt && node.code <= Opcode::Erf);
    total += isExpanded ? 20 : llvm::isNarrowFloat(node.type) && node.code != Opcode::Load ? 8 : 1;
  }
  return total;
}

Value Run::vector(const Node* node) {
  if (const auto found = vectors_.find(node); found != vectors_.end()) return found->second;
  const Value made = assumedTrue_.contains(node) ? b_.constant({Scalar::I1, shapeOfLanes(lanes_)}, 1) : emit(*node);
  return vectors_[node] = made;
}

Value Run::emit(const Node& node) {
  const Type type{node.type, shapeOfLanes(lanes_)};
  if (node.isUniform()) return b_.splat(node.first, type.shape);
  if (node.code == Opcode::Load) return emitLoad(node);
  if (node.code == Opcode::Iota) {
    const Value start = b_(b_.resize(offset_, node.type)) * node.step + node.first;
    if (lanes_ == 1) return start;
    return b_(b_.resize(b_.emit(Opcode::Iota, type.with(Scalar::I32), {}), node.type)) * node.step +
           b_.splat(start, type.shape);
  }
  Values operands;
  for (const Node* operand : node.operands) operands.push_back(vector(operand));
  return b_.emit(node.code, type, operands, node.attrs);
}

Value Run::contiguous(const Node& pointer, Scalar element) {
  if (!pointer.first || std::abs(pointer.step) != bytesOf(element)) return {};
  const Value start = b_.addPtr(pointer.first, b_(offset_) * pointer.step, 1);
  return pointer.step > 0 ? start : b_.offset(start, (lanes_ - 1) * pointer.step);
}

Value Run::loadNearlyContiguous(const Node& pointer, Scalar element) {
  const int bytes = bytesOf(element);
  if (pointer.coarse != nullptr && pointer.coarse->step == bytes) {
    const Value start = b_.addPtr(pointer.coarse->first, b_(offset_).apply(Opcode::DivU, pointer.period), bytes);
    const Value few = b_.load({element, shapeOfLanes(lanes_ / pointer.period)}, start);
    if (pointer.period == lanes_) return b_.splat(few, {lanes_});
    return b_.shuffle(few, few, lanes_, [&](int lane) { return lane / pointer.period; });
  }
  const auto spacing = static_cast<int>(pointer.step / bytes);
  if (!pointer.first || pointer.step % bytes != 0 || spacing < 2 || spacing > kWidestSpacing || lanes_ < 4) return {};
  // The second half ends at the last element, so that nothing beyond it is read.
  const int half = lanes_ / 2 * spacing;
  const Value start = b_.addPtr(pointer.first, b_(offset_) * pointer.step, 1);
  const Value lower = b_.load({element, {half}}, start);
  const Value upper = b_.load({element, {half}}, b_.offset(start, int64_t{half - spacing + 1} * bytes));
  return b_.shuffle(lower, upper, lanes_,
                    [&](int lane) { return lane * spacing + (lane < lanes_ / 2 ? 0 : spacing - 1); });
}

Value Run::emitLoad(const Node& node) {
  const Type type{node.type, shapeOfLanes(lanes_)};
  const Node& pointer = *node.operands[0];
  const bool isMasked = node.operands[1] != nullptr;
  const bool isVolatile = node.attrs[0] != 0;
  if (pointer.isUniform() && !isMasked)
    return b_.splat(b_.load(node.type, pointer.first, {}, {}, isVolatile), type.shape);
  if (const Value shuffled = isMasked ? Value{} : loadNearlyContiguous(pointer, node.type)) return shuffled;
  const Value lowest = contiguous(pointer, node.type);
  const auto inMemoryOrder = [&](Value lanes) { return lowest && pointer.step < 0 ? b_.reversed(lanes) : lanes; };
  const Value mask = isMasked ? inMemoryOrder(vector(node.operands[1])) : Value{};
  const Value other = isMasked ? inMemoryOrder(vector(node.operands[2])) : Value{};
  return inMemoryOrder(b_.load(type, lowest ? lowest : vector(&pointer), mask, other, isVolatile));
}

Value Run::update(const Op& op, const Node* pointer, const Node* mask, const Values& data) {
  if (mask == nullptr && lanes_ > 1 && pointer->step == bytesOf(Scalar::F32))
    return b_.addFloatsAtomically(op, contiguous(*pointer, Scalar::F32), data[0]);
  Values operands{vector(pointer), mask != nullptr ? vector(mask) : b_.constant({Scalar::I1, shapeOfLanes(lanes_)}, 1)};
  operands.insert(operands.end(), data.begin(), data.end());
  if (lanes_ == 1) return frame_.atomic(op, operands);
  return b_.fromLanes(b_.fn.type(data[0]), [&](int lane) {
    return frame_.atomic(op, {b_.lane(operands[0], lane), b_.lane(operands[1], lane), b_.lane(data[0], lane)});
  });
}

void Run::store(const Node* pointer, Value value, const Node* mask, const Op* op) {
  const Value lowest = contiguous(*pointer, b_.fn.element(value));
  const auto inMemoryOrder = [&](Value lanes) { return lowest && pointer->step < 0 ? b_.reversed(lanes) : lanes; };
  const Value lanes = mask != nullptr ? inMemoryOrder(vector(mask)) : Value{};
  if (op != nullptr && op->code == Opcode::Store && frame_.comparesStores())
    frame_.compareStore(lowest ? lowest : vector(pointer), inMemoryOrder(value), lanes);
  if (!lowest && !lanes && pointer->first && lanes_ > 1) {
    const Value start = b_.addPtr(pointer->first, b_(offset_) * pointer->step, 1);
    for (int lane = 0; lane < lanes_; ++lane) b_.store(b_.offset(start, lane * pointer->step), b_.lane(value, lane));
    return;
  }
  const Value places = lowest ? lowest : vector(pointer);
  const auto plainly = [&] {
    b_.store(places, inMemoryOrder(value), lanes);
    return Values{};
  };
  const auto pastCache = [&] {
    b_.storePastCache(places, value);
    return Values{};
  };
  if (op != nullptr && lanes) frame_.noteMaskedVector(*op);
  const bool isWhole = op != nullptr && lowest && pointer->step > 0 && !lanes;
  const Value bypasses = isWhole ? frame_.bypassesCache(*op, pointer->first) : b_.boolean(false);
  b_.fn.constantBits(bypasses) == 0U ? plainly() : b_.ifElse(bypasses, pastCache, plainly);
}

}  // namespace tilework::cpu
