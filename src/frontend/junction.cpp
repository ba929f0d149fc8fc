#include "frontend/junction.h"

#include <utility>

#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::Literal;
using lang::Tile;
using Left = Flow::Left;

bool canHold(lang::DType dtype, const Literal& number) {
  return dtype.isFloat() || (dtype.isInt() && number.kind != lang::NumberKind::Float && number.fits(dtype));
}

Object typedLike(ir::Builder& b, const Object& object, const Object& model) {
  const Literal* number = object.as<Literal>();
  const Tile* tile = model.as<Tile>();
  if (number != nullptr && tile != nullptr && tile->shape.empty() && canHold(tile->dtype, *number))
    return lang::constant(b, *number, tile->dtype);
  const Tuple* tuple = object.as<Tuple>();
  const Tuple* models = model.as<Tuple>();
  if (tuple == nullptr || models == nullptr || tuple->items.size() != models->items.size()) return object;
  Objects items;
  for (size_t i = 0; i < tuple->items.size(); ++i) items.push_back(typedLike(b, tuple->items[i], models->items[i]));
  return Object::tuple(std::move(items), *tuple);
}

}  // namespace

void Flow::leave(Jump how, Object value) {
  left = Left::Yes;
  jump = toObject(how);
  result = std::move(value);
}

void Flow::resume() {
  left = Left::No;
  jump = result = Unbound{};
}

Junction::Junction(ir::Builder& b, ir::Value condition, size_t firstValue, Branch whenTrue, Branch whenFalse)
    : b_(b),
      firstValue_(firstValue),
      branches_{std::move(whenTrue), std::move(whenFalse)},
      op_(b.create(ir::Opcode::If, {condition})) {
  b.fn[op_].regions = {branches_[0].region, branches_[1].region};
}

Tile Junction::constantIn(int side, const Literal& value, lang::DType dtype, const ir::Shape& shape) const {
  ir::Builder inside(b_.fn, branches_[side].region);
  inside.location = b_.location;
  return lang::constant(inside, value, dtype, shape);
}

Tile Junction::yield(const std::array<Tile, 2>& tiles) {
  if (tiles[0].id == tiles[1].id) return tiles[0];
  for (const int side : {0, 1}) b_.fn[branches_[side].region].yields.push_back(tiles[side].id);
  return tiles[0].with(b_.fn.addResult(op_, tiles[0].type()));
}

/// For an object that means nothing on the other side, which yields zeros in its place.
Object Junction::carryOut(int side, const Object& object) {
  return mapTiles(object, [&](const Tile& tile) {
    if (tile.id.index < firstValue_) return tile;
    const Tile filler = constantIn(1 - side, 0, tile.dtype, tile.shape);
    return side == 0 ? yield({tile, filler}) : yield({filler, tile});
  });
}

/// A number takes the type of the other side's tile if that can hold it, and otherwise its own.
Object Junction::typed(int side, const Object& object, const Object& other) {
  const Literal* number = object.as<Literal>();
  if (number == nullptr) return object;
  const Tile* tile = other.as<Tile>();
  const bool adopts = tile != nullptr && canHold(tile->dtype, *number);
  return adopts ? constantIn(side, *number, tile->dtype, tile->shape) : constantIn(side, *number, number->dtype());
}

std::optional<Object> Junction::join(const Object& ifTrue, const Object& ifFalse) {
  if (isSame(ifTrue, ifFalse)) return ifTrue;
  const Tuple* first = ifTrue.as<Tuple>();
  const Tuple* second = ifFalse.as<Tuple>();
  if (first != nullptr && second != nullptr && first->items.size() == second->items.size()) {
    if ((first->isAggregate || second->isAggregate) && !isAlike(ifTrue, ifFalse)) return std::nullopt;
    Objects items;
    for (size_t i = 0; i < first->items.size(); ++i) {
      std::optional<Object> item = join(first->items[i], second->items[i]);
      if (!item) return std::nullopt;
      items.push_back(std::move(*item));
    }
    return Object::tuple(std::move(items), *first);
  }
  const Object left = typed(0, ifTrue, ifFalse);
  const Object right = typed(1, ifFalse, ifTrue);
  if (!isAlike(left, right)) return std::nullopt;
  const ir::Values others = valuesIn(right);
  size_t next = 0;
  return mapTiles(left, [&](const Tile& tile) { return yield({tile, tile.with(others[next++])}); });
}

Object Junction::mergeVariable(int slot, const Object& before, std::string_view name) {
  const Object& ifTrue = branches_[0].flow.variables[slot];
  const Object& ifFalse = branches_[1].flow.variables[slot];
  for (const int side : {0, 1}) {
    const Flow& flow = branches_[side].flow;
    const bool isUnneeded = flow.hasReturned() || (flow.left == Left::Yes && flow.variables[slot].is<Unbound>());
    if (isUnneeded) return carryOut(1 - side, side == 0 ? ifFalse : ifTrue);
  }
  for (const Object* side : {&ifTrue, &ifFalse}) {
    const Unbound* unbound = side->as<Unbound>();
    if (unbound != nullptr && !unbound->reason.empty()) return *side;
  }
  if (ifTrue.is<Unbound>() && ifFalse.is<Unbound>()) return ifTrue;
  if (ifTrue.is<Unbound>() || ifFalse.is<Unbound>()) {
    return Unbound{"only one branch of a run-time `if` sets it; give it a value before the `if`"};
  }
  if (std::optional<Object> joined = join(ifTrue, ifFalse)) return std::move(*joined);
  const std::string conflict =
      strf("is {} in one branch of a run-time `if`, and {} in the other", describe(ifTrue), describe(ifFalse));
  // After a jump the name may never be read again.
  const bool hasJumped = branches_[0].flow.left == Left::Yes || branches_[1].flow.left == Left::Yes;
  if (!before.is<Unbound>() && !hasJumped) userError("branch-type-mismatch", "'{}' {}", name, conflict);
  return Unbound{"it " + conflict};
}

std::optional<Object> Junction::joinWhereBound(const Object& ifTrue, const Object& ifFalse) {
  if (ifTrue.is<Unbound>()) return carryOut(1, ifFalse);
  return ifFalse.is<Unbound>() ? carryOut(0, ifTrue) : join(ifTrue, ifFalse);
}

void Junction::mergeJumps(Flow& flow) {
  const Flow& first = branches_[0].flow;
  const Flow& second = branches_[1].flow;
  std::optional<Object> result = joinWhereBound(first.result, second.result);
  if (!result) {
    userError("branch-type-mismatch", "the function returns {} on one path and {} on another", describe(first.result),
              describe(second.result));
  }
  flow.result = std::move(*result);
  flow.jump = joinWhereBound(first.jump, second.jump).value();

  flow.left = first.left == second.left ? first.left : Left::Maybe;
  if (flow.left != Left::Maybe) return;
  if (first.left != Left::Maybe && second.left != Left::Maybe) {
    const ir::Value condition = b_.fn[op_].operands[0];
    flow.hasLeft = first.left == Left::Yes ? condition : b_.withConstant(ir::Opcode::Xor, condition, 1);
    return;
  }
  const auto flagOf = [&](int side) {
    const Flow& inner = branches_[side].flow;
    if (inner.left == Left::Maybe) return Tile{inner.hasLeft, lang::DType::Int1};
    return constantIn(side, inner.left == Left::Yes, lang::DType::Int1);
  };
  flow.hasLeft = yield({flagOf(0), flagOf(1)}).id;
}

void Junction::merge(Flow& flow, const ast::Slots& assigned, const ast::Function& function) {
  mergeJumps(flow);
  if (flow.hasReturned()) return;
  for (const int slot : assigned)
    flow.variables[slot] = mergeVariable(slot, flow.variables[slot], function.names[slot]);
}

Carried::Carried(const ast::Statement& loop, const ast::Function& function, Objects variables)
    : loop_(loop), function_(function), variables_(std::move(variables)) {
  for (const int slot : loop.assigned) {
    const bool isOwnCounter = !loop.targets.empty() && loop.targets.front()->slot == slot;
    if (!isOwnCounter && !variables_[slot].is<Unbound>()) slots_.push_back(slot);
  }
}

ir::Values Carried::initialValues() const { return nextValues(variables_, variables_); }

Objects Carried::holding(std::span<const ir::Value> values) const {
  Objects variables = variables_;
  size_t next = 0;
  for (const int slot : slots_) {
    variables[slot] = mapTiles(variables[slot], [&](const Tile& tile) { return tile.with(values[next++]); });
  }
  return variables;
}

bool Carried::adoptChangedNumbers(ir::Builder& b, const Objects& afterTrip) {
  bool anyChanged = false;
  for (const int slot : slots_) {
    if (isAlike(variables_[slot], afterTrip[slot]) ||
        (ast::includes(loop_.counters, slot) && valuesIn(afterTrip[slot]).empty()))
      continue;
    const size_t typedBefore = valuesIn(variables_[slot]).size();
    variables_[slot] = materialize(b, variables_[slot]);
    anyChanged = anyChanged || valuesIn(variables_[slot]).size() != typedBefore;
  }
  return anyChanged;
}

void Carried::typeNumbers(ir::Builder& b, Objects& afterTrip) const {
  for (const int slot : slots_) afterTrip[slot] = typedLike(b, afterTrip[slot], variables_[slot]);
}

ir::Values Carried::nextValues(const Objects& beforeTrip, const Objects& afterTrip) const {
  ir::Values values;
  for (const int slot : slots_) {
    const Object& before = beforeTrip[slot];
    const Object& after = afterTrip[slot];
    const bool keepsType = isAlike(before, after);
    // An inner loop may reuse any name as its counter.
    if (!keepsType && !(ast::includes(loop_.counters, slot) && after.isConstant())) {
      userError("loop-type-change",
                "'{}' is {} before this loop but {} after a trip; a loop must keep each type and shape",
                function_.names[slot], describe(before), describe(after));
    }
    for (const ir::Value value : valuesIn(keepsType ? after : before)) values.push_back(value);
  }
  return values;
}

Objects Carried::afterLoop(const ir::Values& results) const {
  Objects variables = holding(results);
  for (const int slot : loop_.assigned) {
    if (ast::includes(slots_, slot)) continue;
    variables[slot] =
        Unbound{ast::includes(loop_.counters, slot) ? "a loop's counter ends with its loop"
                                                    : "it is first set inside a loop; give it a value before the loop"};
  }
  return variables;
}

}  // namespace tilework::frontend
