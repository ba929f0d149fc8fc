// A run-time loop that may break or return becomes a `while` that also carries how its last trip ended, and any result.
#include <array>
#include <utility>

#include "frontend/bounds.h"
#include "frontend/evaluator.h"
#include "frontend/operators.h"
#include "ir/expression.h"
#include "lang/arithmetic.h"
#include "lang/convert.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::DType;
using lang::Tile;
using Left = Flow::Left;

ir::Values joined(ir::Values values, const ir::Values& more) {
  values.insert(values.end(), more.begin(), more.end());
  return values;
}

}  // namespace

Object Evaluator::jumpTaken() {
  const Flow& flow = frame_->flow;
  if (flow.left == Left::Yes) return flow.jump;
  if (flow.left == Left::No || isSame(flow.jump, toObject(Jump::Continue))) return toObject(Jump::Continue);
  return lang::where(b, {flow.hasLeft, DType::Int1}, asOperand(flow.jump).value(), 0);
}

void Evaluator::leaveIf(const Object& jump, Jump least) {
  Flow& flow = frame_->flow;
  const Object leaves = applyBinary(*this, ast::Operator::Ge, jump, toObject(least));
  if (leaves.is<Tile>() ? least == Jump::Return && flow.result.is<Unbound>() : !isTrue(*this, leaves)) {
    return flow.resume();
  }
  flow.left = leaves.is<Tile>() ? Left::Maybe : Left::Yes;
  if (leaves.is<Tile>()) flow.hasLeft = leaves.as<Tile>()->id;
}

void Evaluator::finishLoop(const ast::Statement& loop, const Object& jump) {
  Flow& flow = frame_->flow;
  const Object result = flow.result;
  const auto afterLeaving = [&] {
    flow.leave(Jump::Return, result);
    leaveIf(jump, Jump::Return);
  };
  const auto afterLastTrip = [&] {
    flow.resume();
    execute(loop.otherwise);
  };
  if (loop.otherwise.empty()) return afterLeaving();
  const Object hasLeft = applyBinary(*this, ast::Operator::Ge, jump, toObject(Jump::Break));
  if (hasLeft.is<Tile>()) return branch(*hasLeft.as<Tile>(), loop.assigned, afterLeaving, afterLastTrip);
  isTrue(*this, hasLeft) ? afterLeaving() : afterLastTrip();
}

void Evaluator::executeFor(const ast::Statement& statement) {
  const Object sequence = evaluate(*statement.value);
  const Range* range = sequence.as<Range>();
  if (range != nullptr && !range->isUnrolled) return executeCountedLoop(statement, *range);
  executeUnrolled(statement, itemsOf(*this, sequence));
}

void Evaluator::executeUnrolled(const ast::Statement& statement, const Objects& items) {
  countSteps(std::ssize(items));
  for (const Object& item : items) {
    unlessLeft(statement.assigned, [&] {
      assign(*statement.targets.front(), item);
      execute(statement.body);
    });
    leaveIf(jumpTaken(), statement.breaks ? Jump::Break : Jump::Return);
    if (!statement.breaks && frame_->flow.left != Left::No) frame_->flow.jump = toObject(Jump::Return);
  }
  finishLoop(statement, jumpTaken());
}

ir::RegionId Evaluator::makeLoopBody(const ast::Statement& loop, Carried& carried, Trip& trip) {
  const Nesting nesting(regionDepth_, kMaxRegionDepth);
  Flow& flow = frame_->flow;
  while (true) {
    countSteps(std::ssize(flow.variables));
    std::vector<ir::Type> types = trip.counterTypes;
    const ir::Values initial = carried.initialValues();
    for (const ir::Value value : initial) types.push_back(b.fn.type(value));
    Objects beforeTrip;
    const ir::RegionId body = b.makeRegion(types, [&](const ir::Values& args) {
      for (size_t i = 0; i < initial.size(); ++i) layouts.carry(args[trip.counterTypes.size() + i], initial[i]);
      flow.variables = beforeTrip = carried.holding(std::span(args).subspan(trip.counterTypes.size()));
      if (trip.begin) trip.begin(args);
      execute(loop.body);
      if (hasVocabulary()) carried.typeNumbers(b, flow.variables);
      if (loop.breaks || loop.returns) trip.jump = materialize(b, jumpTaken());
      trip.result = flow.result;
      flow.resume();
      return ir::Values{};
    });
    if (carried.adoptChangedNumbers(b, flow.variables)) continue;
    b.fn[body].yields = carried.nextValues(beforeTrip, flow.variables);
    return body;
  }
}

void Evaluator::makeWhile(const ast::Statement& loop, Trip trip, const ir::Values& counter,
                          const std::function<ir::Value(const ir::Values&)>& test,
                          const std::function<ir::Value(ir::Builder&, ir::Value)>& advance) {
  Flow& flow = frame_->flow;
  Carried carried(loop, frame_->syntax(), flow.variables);
  const ir::RegionId body = makeLoopBody(loop, carried, trip);
  ir::Values initial = joined(counter, carried.initialValues());
  const size_t firstEnding = initial.size();
  ir::Values& yields = b.fn[body].yields;
  if (advance) {
    ir::Builder inside(b.fn, body);
    inside.location = b.location;
    yields.insert(yields.begin(), advance(inside, b.fn[body].args[0]));
  }
  for (const ir::Value value : joined(valuesIn(trip.jump), valuesIn(trip.result))) {
    b.fn.addArgument(body, b.fn.type(value));
    yields.push_back(value);
    initial.push_back(b.constant(b.fn.type(value), 0));
  }
  const bool mayLeave = trip.jump.is<Tile>();
  const ir::RegionId head = b.makeRegion(b.typesOf(initial), [&](const ir::Values& args) {
    flow.variables = carried.holding(std::span(args).subspan(counter.size()));
    const auto goesOn = [&] { return ir::Values{test(args)}; };
    if (!mayLeave) return goesOn();
    return b.ifElse(ir::Expression(b, args[firstEnding]).equals(0), goesOn,
                    [&] { return ir::Values{b.boolean(false)}; });
  });
  ir::Op& op = b.fn[b.create(ir::Opcode::While, initial, b.typesOf(initial))];
  op.regions = {head, body};
  flow.variables = carried.afterLoop({op.results.begin() + std::ssize(counter), op.results.end()});
  size_t next = firstEnding;
  const auto afterLoop = [&](const Tile& tile) { return tile.with(op.results[next++]); };
  const Object jump = mayLeave ? mapTiles(trip.jump, afterLoop) : toObject(Jump::Continue);
  flow.result = mapTiles(trip.result, afterLoop);
  finishLoop(loop, jump);
}

void Evaluator::executeCountedLoop(const ast::Statement& statement, const Range& range) {
  const ast::Expression& target = *statement.targets.front();
  if (target.kind != ast::Expression::Kind::Name) userError("invalid-assignment", "a range sets a single name");
  moveTo(statement.place);
  const Bounds bounds = boundsOf(b, range);
  assertNonZero(b, bounds.values[2]);
  // In a `while`, the index has 64 bits so that its last step cannot wrap.
  const bool mayLeave = statement.breaks || statement.returns;
  const DType index = mayLeave ? DType::Int64 : bounds.index;
  Trip trip{{index.scalar()}, [&](const ir::Values& args) {
              assign(target, lang::cast(b, {args[0], index}, bounds.counter));
            }};
  if (mayLeave) {
    const ir::Expression stop(b, b.resize(bounds.values[1], ir::Scalar::I64));
    const ir::Expression step(b, b.resize(bounds.values[2], ir::Scalar::I64));
    const auto test = [&](const ir::Values& args) {
      const ir::Expression isBelow = stop > stop.like(args[0]);
      const ir::Expression isAbove = stop < stop.like(args[0]);
      return isBelow.where(step > 0, isAbove);
    };
    return makeWhile(statement, trip, {b.resize(bounds.values[0], ir::Scalar::I64)}, test,
                     [&](ir::Builder& inside, ir::Value at) { return inside.add(at, step); });
  }
  Carried carried(statement, frame_->syntax(), frame_->flow.variables);
  const ir::RegionId body = makeLoopBody(statement, carried, trip);
  ir::Values operands = carried.initialValues();
  const std::vector<ir::Type> types = b.typesOf(operands);
  operands.insert(operands.begin(), bounds.values.begin(), bounds.values.end());
  ir::Op& loop = b.fn[b.create(ir::Opcode::For, std::move(operands), types, {range.stages})];
  loop.regions = {body};
  frame_->flow.variables = carried.afterLoop(loop.results);
  execute(statement.otherwise);
}

void Evaluator::executeWhile(const ast::Statement& statement) {
  moveTo(statement.place);
  makeWhile(statement, {}, {}, [&](const ir::Values&) {
    const Object condition = evaluate(*statement.value);
    if (!condition.is<Tile>() && isTrue(*this, condition) && !statement.breaks && !statement.returns) {
      userError("endless-loop", "this loop's condition is always true, so it would never end");
    }
    return conditionOf(condition).id;
  });
}

}  // namespace tilework::frontend
