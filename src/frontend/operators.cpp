#include "frontend/operators.h"

#include <algorithm>
#include <array>
#include <utility>

#include "frontend/attributes.h"
#include "frontend/fold.h"
#include "ir/scalar.h"
#include "lang/arithmetic.h"
#include "lang/convert.h"
#include "lang/gather.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using ast::Operator;
using lang::Literal;
using lang::Tile;

[[noreturn]] void refuse(Operator op, const Object& left, const Object& right) {
  userError("type-mismatch", "cannot apply '{}' to {} and {}{}", ast::symbolOf(op), describe(left), describe(right),
            op == Operator::MatMul ? "; use tl.dot" : "");
}

Object onTiles(ir::Builder& b, Operator op, const Object& left, const Object& right) {
  const std::optional<lang::Operand> x = asOperand(left);
  const std::optional<lang::Operand> y = asOperand(right);
  if (!x || !y) {
    const Object& other = x ? right : left;
    if ((op != Operator::Eq && op != Operator::Ne) || !(other.is<None>() || other.is<std::string>()))
      refuse(op, left, right);
    return Object::boolean(op == Operator::Ne);
  }
  if (op > Operator::Ge) refuse(op, left, right);
  if (op < Operator::Eq) return lang::binary(b, static_cast<lang::BinaryOp>(op), *x, *y);
  const auto predicate = static_cast<ir::Predicate>(static_cast<int>(op) - static_cast<int>(Operator::Eq));
  const Tile first = lang::toTile(b, *x);
  return lang::compare(b, predicate, first, lang::toTile(b, *y));
}

bool isEqual(Context& context, const Object& left, const Object& right) {
  if (left.is<Tuple>() && right.is<Tuple>()) {
    const Objects& xs = left.as<Tuple>()->items;
    const Objects& ys = right.as<Tuple>()->items;
    return std::equal(xs.begin(), xs.end(), ys.begin(), ys.end(), [&](const Object& x, const Object& y) {
      return isTrue(context, applyBinary(context, Operator::Eq, x, y));
    });
  }
  return isSame(left, right);
}

bool contains(Context& context, const Tuple& tuple, const Object& wanted) {
  return std::any_of(tuple.items.begin(), tuple.items.end(), [&](const Object& item) {
    return isTrue(context, applyBinary(context, Operator::Eq, wanted, item));
  });
}

Object repeat(const Tuple& tuple, int64_t times) {
  Objects items;
  // One item too many is enough for Object::tuple to refuse.
  for (int64_t i = 0; i < times && !tuple.items.empty() && std::ssize(items) <= kMaxTupleWeight; ++i) {
    items.insert(items.end(), tuple.items.begin(), tuple.items.end());
  }
  return Object::tuple(std::move(items));
}

std::optional<Object> onTuples(Context& context, Operator op, const Object& left, const Object& right) {
  const Tuple* x = left.as<Tuple>();
  const Tuple* y = right.as<Tuple>();
  if (op == Operator::Add && x != nullptr && y != nullptr) {
    Objects items = x->items;
    items.insert(items.end(), y->items.begin(), y->items.end());
    return Object::tuple(std::move(items));
  }
  if (op == Operator::Mul && (x != nullptr || y != nullptr)) {
    const std::optional<int64_t> times = asInteger(context.b.fn, x != nullptr ? right : left);
    if (times) return repeat(x != nullptr ? *x : *y, *times);
  }
  if ((op == Operator::In || op == Operator::NotIn) && y != nullptr) {
    return Object::boolean(contains(context, *y, left) == (op == Operator::In));
  }
  return std::nullopt;
}

int64_t constantIndex(Context& context, const Object& index) {
  if (const std::optional<int64_t> value = asInteger(context.b.fn, index)) return *value;
  userError(index.is<Tile>() ? "not-constexpr" : "invalid-index", "expected an integer known at compile time, not {}",
            describe(index));
}

int64_t positionAmong(Context& context, int64_t size, const Object& index, const char* what) {
  const int64_t at = constantIndex(context, index);
  if (at < -size || at >= size) userError("invalid-index", "{} of {} items has no item {}", what, size, at);
  return at < 0 ? at + size : at;
}

size_t positionIn(Context& context, const Tuple& tuple, const Object& index) {
  return positionAmong(context, std::ssize(tuple.items), index, "a tuple");
}

struct Selection {
  int64_t start;
  int64_t count;
  int64_t step;
};

Selection selectionOf(Context& context, const Slice& slice, int64_t size) {
  const int64_t step = slice.step.is<None>() ? 1 : std::clamp(constantIndex(context, slice.step), -size - 1, size + 1);
  if (step == 0) userError("invalid-index", "a slice's step cannot be zero");
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto bound = [&](const Object& given, int64_t fallback) {
    if (given.is<None>()) return fallback;
    const int64_t at = constantIndex(context, given);
    return std::clamp(at < 0 ? at + size : at, lowest, highest);
  };
  const int64_t start = bound(slice.start, step > 0 ? lowest : highest);
  const int64_t stop = bound(slice.stop, step > 0 ? highest : lowest);
  return {start, std::max<int64_t>(0, (stop - start + step - (step > 0 ? 1 : -1)) / step), step};
}

Object sliceTuple(Context& context, const Tuple& tuple, const Slice& slice) {
  const auto [start, count, step] = selectionOf(context, slice, std::ssize(tuple.items));
  Objects items;
  for (int64_t i = 0; i < count; ++i) items.push_back(tuple.items[start + i * step]);
  return Object::tuple(std::move(items));
}

Tile indexTile(Context& context, Tile tile, const Objects& indices) {
  ir::Builder& b = context.b;
  std::vector<int64_t> newAxes;
  int axis = 0;
  for (const Object& index : indices) {
    const Slice* slice = index.as<Slice>();
    if (index.is<None>()) {
      newAxes.push_back(std::min(axis, tile.rank()) + std::ssize(newAxes));
    } else if (slice != nullptr && slice->start.is<None>() && slice->stop.is<None>() && slice->step.is<None>()) {
      ++axis;  // Triton lets these be too many.
    } else if (index.is<Literal>() && index.as<Literal>()->kind == lang::NumberKind::Bool) {
      userError("invalid-index", "a tile's index is an integer, not {}", toString(index));
    } else if (axis >= tile.rank()) {
      userError("invalid-index", "there are more indices than the tile has axes");
    } else if (slice != nullptr) {
      const auto [start, count, step] = selectionOf(context, *slice, tile.shape[axis]);
      if (count == 0) userError("invalid-index", "this slice of an axis of {} items is empty", tile.shape[axis]);
      tile = lang::slice(b, tile, axis++, start, count, step);
    } else {
      tile = lang::pick(b, tile, axis, lang::toTile(b, positionAmong(context, tile.shape[axis], index, "an axis")));
    }
  }
  return lang::expandDims(b, tile, newAxes);
}

/// The bits of a scalar that is computed from constants alone, in a few steps.
std::optional<uint64_t> foldedBits(const ir::Function& fn, ir::Value value, int& steps) {
  const ir::Op* op = fn.definer(value);
  if (op == nullptr || !ir::has(op->code, ir::kElementwise) || --steps < 0) return fn.constantBits(value);
  std::array<uint64_t, 3> operands{};
  for (size_t i = 0; i < op->operands.size(); ++i) {
    const std::optional<uint64_t> bits = foldedBits(fn, op->operands[i], steps);
    if (!bits) return std::nullopt;
    operands[i] = *bits;
  }
  return ir::ScalarOp::of(fn, *op)(operands[0], operands[1], operands[2]);
}

Objects itemsOfRange(Context& context, const Range& range) {
  const lang::Integer stop = constantIndex(context, range.stop);
  const int64_t step = constantIndex(context, range.step);
  if (step == 0) userError("zero-step", "a range's step cannot be zero");
  Objects items;
  for (lang::Integer at = constantIndex(context, range.start); step > 0 ? at < stop : at > stop; at += step) {
    if (std::ssize(items) == kMaxTupleWeight) {
      fail(ErrorKind::Limit, "unrolled-too-far", "cannot unroll more than {} trips; use range()", kMaxTupleWeight);
    }
    items.push_back(Object::integer(at));
  }
  return items;
}

}  // namespace

Object applyUnary(Context& context, Operator op, const Object& operand) {
  if (const Tile* tile = operand.as<Tile>()) {
    if (op == Operator::Negate) return lang::negate(context.b, *tile);
    if (op == Operator::Plus) return operand;
    return lang::invert(context.b, op == Operator::Not ? lang::cast(context.b, *tile, lang::DType::Int1) : *tile);
  }
  if (op == Operator::Not) return Object::boolean(!isTrue(context, operand));
  if (const Literal* number = operand.as<Literal>()) {
    if (const std::optional<Literal> folded = fold(op, *number)) return *folded;
  }
  if (!operand.isConstant())
    userError("type-mismatch", "cannot apply '{}' to {}", ast::symbolOf(op), describe(operand));
  return context.host.operate(op, {operand});
}

Object applyBinary(Context& context, Operator op, const Object& left, const Object& right) {
  if (op == Operator::Is || op == Operator::IsNot) return Object::boolean(isSame(left, right) == (op == Operator::Is));
  if (std::optional<Object> result = onTuples(context, op, left, right)) return std::move(*result);
  if (left.is<Tile>() || right.is<Tile>()) return onTiles(context.b, op, left, right);
  if (left.is<Literal>() && right.is<Literal>()) {
    if (const std::optional<Literal> folded = fold(op, *left.as<Literal>(), *right.as<Literal>())) return *folded;
  } else if ((op == Operator::Eq || op == Operator::Ne) && !left.is<HostObject>() && !right.is<HostObject>()) {
    return Object::boolean(isEqual(context, left, right) == (op == Operator::Eq));
  }
  if (!left.isConstant() || !right.isConstant()) refuse(op, left, right);
  return context.host.operate(op, {left, right});
}

Object subscript(Context& context, const Object& object, const Object& index) {
  if (const Tuple* tuple = object.as<Tuple>()) {
    if (tuple->isAggregate) return context.call(attribute(context, object, "__getitem__"), {{index}});
    if (const Slice* slice = index.as<Slice>()) return sliceTuple(context, *tuple, *slice);
    return tuple->items[positionIn(context, *tuple, index)];
  }
  if (const std::optional<lang::Operand> operand = asOperand(object)) {
    return indexTile(context, lang::toTile(context.b, *operand),
                     index.is<Tuple>() ? index.as<Tuple>()->items : Objects{index});
  }
  if (!object.isConstant() || !index.isConstant()) {
    userError("invalid-index", "cannot index {} with {}", describe(object), describe(index));
  }
  return context.host.item(object, index);
}

Object withItem(Context& context, const Object& tuple, const Object& index, Object item) {
  const Tuple* old = tuple.as<Tuple>();
  if (old == nullptr || old->isAggregate)
    userError("invalid-index", "cannot assign to a part of {}; use tl.where", describe(tuple));
  Objects items = old->items;
  items[positionIn(context, *old, index)] = std::move(item);
  return Object::tuple(std::move(items), *old);
}

bool isTrue(Context& context, const Object& object) {
  if (const auto* number = object.as<Literal>()) return number->toDouble() != 0;
  if (const auto* text = object.as<std::string>()) return !text->empty();
  if (const auto* tuple = object.as<Tuple>()) return !tuple->items.empty();
  if (object.is<HostObject>()) return isTrue(context, context.host.callPython("bool", {{object}}));
  if (object.is<Tile>())
    userError("not-constexpr", "this condition must be known at compile time, but is {}", describe(object));
  return !object.is<None>();
}

Objects itemsOf(Context& context, const Object& sequence) {
  if (const auto* tuple = sequence.as<Tuple>()) return tuple->items;
  if (const auto* range = sequence.as<Range>()) return itemsOfRange(context, *range);
  if (sequence.is<HostObject>()) return itemsOf(context, context.host.callPython("tuple", {{sequence}}));
  userError("not-iterable", "expected a range or a tuple, not {}", describe(sequence));
}

std::optional<lang::Operand> asOperand(const Object& object) {
  if (const Tile* tile = object.as<Tile>()) return *tile;
  if (const Literal* number = object.as<Literal>()) return *number;
  return std::nullopt;
}

std::optional<int64_t> asInteger(const ir::Function& fn, const Object& object) {
  if (const Tile* tile = object.as<Tile>()) {
    if (!tile->shape.empty() || !tile->dtype.isInt()) return std::nullopt;
    int steps = 64;
    const std::optional<uint64_t> bits = foldedBits(fn, tile->id, steps);
    if (bits && tile->dtype.isSigned()) return ir::signExtend(tile->dtype.scalar(), *bits);
    return bits ? asInteger(fn, Object::integer(*bits)) : std::nullopt;
  }
  const Literal* number = object.as<Literal>();
  if (number == nullptr || number->kind == lang::NumberKind::Float || !number->fits(lang::DType::Int64))
    return std::nullopt;
  return static_cast<int64_t>(number->integer);
}

}  // namespace tilework::frontend
