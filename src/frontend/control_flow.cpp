#include <algorithm>
#include <array>
#include <utility>

#include "frontend/evaluator.h"
#include "frontend/operators.h"
#include "lang/convert.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::DType;
using lang::Tile;

struct Bounds {
  std::array<ir::Value, 3> values;  ///< Start, stop and step.
  DType counter;                    ///< As the kernel sees it.
  DType index;                      ///< As the IR counts: signed, and wide enough for every bound.
};

Bounds boundsOf(ir::Builder& b, const Range& range) {
  std::vector<Tile> tiles;
  for (const Object* bound : {&range.start, &range.stop, &range.step}) {
    tiles.push_back(lang::reshape(b, lang::toTile(b, asOperand(*bound).value()), {}));
  }
  Bounds bounds{{}, lang::promote(lang::promote(tiles[0].dtype, tiles[1].dtype), tiles[2].dtype)};
  bounds.index = bounds.counter.bits() < 32 || bounds.counter == DType::Int32 ? DType::Int32 : DType::Int64;
  for (size_t i = 0; i < tiles.size(); ++i) bounds.values[i] = lang::cast(b, tiles[i], bounds.index).id;
  return bounds;
}

void assertNonZero(ir::Builder& b, ir::Value step) {
  if (b.fn.constantInt(step).value_or(0) != 0) return;
  const ir::Value moves = b.compare(ir::Predicate::Ne, step, b.constant(b.fn.type(step), 0));
  b.fn[b.create(ir::Opcode::Assert, {moves})].text = "the loop's step is zero";
}

}  // namespace

Tile Evaluator::conditionOf(const Object& object) {
  const Tile tile = object.is<Tile>() ? *object.as<Tile>() : lang::toTile(b, isTrue(*this, object));
  if (tile.size() != 1) {
    userError("tile-condition", "a condition must be a single value, not {}; use tl.where, or reduce it first",
              lang::typeName(tile));
  }
  return lang::cast(b, lang::reshape(b, tile, {}), DType::Int1);
}

Branch Evaluator::makeBranch(const Flow& start, const std::function<void()>& fill) {
  const Nesting nesting(regionDepth_, kMaxRegionDepth);
  Flow outer = std::exchange(frame_->flow, Flow(start));
  const ir::RegionId region = b.makeRegion({}, [&](const ir::Values&) {
    fill();
    return ir::Values{};
  });
  return {region, std::exchange(frame_->flow, std::move(outer))};
}

void Evaluator::branch(const Tile& condition, const ast::Slots& assigned, const std::function<void()>& whenTrue,
                       const std::function<void()>& whenFalse) {
  const size_t firstValue = b.fn.valueCount();
  Branch first = makeBranch(frame_->flow, whenTrue);
  Branch second = makeBranch(frame_->flow, whenFalse);
  Junction(b, condition.id, firstValue, std::move(first), std::move(second))
      .merge(frame_->flow, assigned, frame_->syntax());
}

void Evaluator::executeUnlessReturned(Statements rest) {
  ast::Slots assigned;
  const bool endsFunction = rest.back() == frame_->syntax().body.back();
  for (const ast::Statement* statement : endsFunction ? Statements{} : rest)
    ast::include(assigned, statement->assigned);
  const auto resume = [&] {
    frame_->flow.returned = Flow::Returned::No;
    frame_->flow.result = Object();
    execute(rest);
  };
  try {
    branch(
        {frame_->flow.hasReturned, DType::Int1}, assigned, [&] { frame_->flow.returned = Flow::Returned::Yes; },
        resume);
  } catch (Error& error) {
    locate(error, rest.back()->place);
    throw;
  }
}

void Evaluator::executeIf(const ast::Statement& statement) {
  const Object test = evaluate(*statement.value);
  if (!test.is<Tile>()) {
    execute(isTrue(*this, test) ? statement.body : statement.otherwise);
    return;
  }
  moveTo(statement.place);
  branch(
      conditionOf(test), statement.assigned, [&] { execute(statement.body); }, [&] { execute(statement.otherwise); });
}

Object Evaluator::evaluateConditional(const ast::Expression& expression) {
  const Object test = evaluate(expression[0]);
  if (!test.is<Tile>()) return evaluate(expression[isTrue(*this, test) ? 1 : 2]);
  moveTo(expression.place);
  const Tile condition = conditionOf(test);
  const size_t firstValue = b.fn.valueCount();
  Object ifTrue;
  Object ifFalse;
  Branch first = makeBranch(frame_->flow, [&] { ifTrue = evaluate(expression[1]); });
  Branch second = makeBranch(frame_->flow, [&] { ifFalse = evaluate(expression[2]); });
  const std::optional<Object> joined =
      Junction(b, condition.id, firstValue, std::move(first), std::move(second)).join(ifTrue, ifFalse);
  if (!joined)
    userError("branch-type-mismatch", "one side is {} and the other {}", describe(ifTrue), describe(ifFalse));
  return materialize(b, *joined);
}

void Evaluator::executeFor(const ast::Statement& statement) {
  const Object sequence = evaluate(*statement.value);
  const Range* range = sequence.as<Range>();
  if (range != nullptr && !range->isUnrolled) {
    executeCountedLoop(statement, *range);
  } else {
    for (const Object& item : itemsOf(*this, sequence)) {
      if (frame_->flow.returned == Flow::Returned::Yes) break;
      countStep();
      assign(*statement.targets.front(), item);
      execute(statement.body);
    }
  }
  execute(statement.otherwise);
}

ir::RegionId Evaluator::makeLoopBody(const ast::Statement& loop, Carried& carried,
                                     const std::vector<ir::Type>& leadingTypes,
                                     const std::function<void(const ir::Values&)>& begin) {
  const Nesting nesting(regionDepth_, kMaxRegionDepth);
  const Nesting inLoop(frame_->loopDepth, kMaxRegionDepth);
  Objects& variables = frame_->flow.variables;
  while (true) {
    std::vector<ir::Type> types = leadingTypes;
    for (const ir::Value value : carried.initialValues()) types.push_back(b.fn.type(value));
    Objects beforeTrip;
    const ir::RegionId body = b.makeRegion(types, [&](const ir::Values& args) {
      variables = beforeTrip = carried.holding(std::span(args).subspan(leadingTypes.size()));
      begin(args);
      execute(loop.body);
      return ir::Values{};
    });
    if (carried.adoptChangedNumbers(b, variables)) continue;
    b.fn[body].yields = carried.nextValues(beforeTrip, variables);
    return body;
  }
}

void Evaluator::executeCountedLoop(const ast::Statement& statement, const Range& range) {
  const ast::Expression& target = *statement.targets.front();
  if (target.kind != ast::Expression::Kind::Name) userError("invalid-assignment", "a range sets a single name");
  moveTo(statement.place);
  const Bounds bounds = boundsOf(b, range);
  assertNonZero(b, bounds.values[2]);
  Carried carried(statement, frame_->syntax(), frame_->flow.variables);
  const ir::RegionId body = makeLoopBody(statement, carried, {bounds.index.scalar()}, [&](const ir::Values& args) {
    assign(target, lang::cast(b, {args[0], bounds.index}, bounds.counter));
  });
  ir::Values operands = carried.initialValues();
  const std::vector<ir::Type> types = b.typesOf(operands);
  operands.insert(operands.begin(), bounds.values.begin(), bounds.values.end());
  ir::Op& loop = b.fn[b.create(ir::Opcode::For, std::move(operands), types, {range.stages})];
  loop.regions = {body};
  frame_->flow.variables = carried.afterLoop(loop.results);
}

void Evaluator::executeWhile(const ast::Statement& statement) {
  moveTo(statement.place);
  Carried carried(statement, frame_->syntax(), frame_->flow.variables);
  const ir::RegionId body = makeLoopBody(statement, carried, {}, [](const ir::Values&) {});
  const ir::Values initial = carried.initialValues();
  const ir::RegionId test = b.makeRegion(b.typesOf(initial), [&](const ir::Values& args) {
    frame_->flow.variables = carried.holding(args);
    const Object condition = evaluate(*statement.value);
    if (!condition.is<Tile>() && isTrue(*this, condition)) {
      userError("endless-loop", "this loop's condition is always true, so it would never end");
    }
    return ir::Values{conditionOf(condition).id};
  });
  ir::Op& loop = b.fn[b.create(ir::Opcode::While, initial, b.typesOf(initial))];
  loop.regions = {test, body};
  frame_->flow.variables = carried.afterLoop(loop.results);
  execute(statement.otherwise);
}

}  // namespace tilework::frontend
