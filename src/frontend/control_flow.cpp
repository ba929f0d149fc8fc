#include <utility>

#include "frontend/evaluator.h"
#include "frontend/operators.h"
#include "lang/convert.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::frontend {

using lang::DType;
using lang::Tile;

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
  countSteps(std::ssize(start.variables) / 4);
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

void Evaluator::unlessLeft(const ast::Slots& assigned, const std::function<void()>& resume) {
  Flow& flow = frame_->flow;
  if (flow.left == Flow::Left::No) {
    resume();
  } else if (flow.left == Flow::Left::Maybe) {
    const auto goOn = [&] {
      flow.resume();
      resume();
    };
    branch(
        {flow.hasLeft, DType::Int1}, assigned, [&] { flow.left = Flow::Left::Yes; }, goOn);
  }
}

void Evaluator::executeUnlessLeft(Statements rest) {
  ast::Slots assigned;
  const bool endsFunction = rest.back() == frame_->syntax().body.back();
  for (const ast::Statement* statement : endsFunction ? Statements{} : rest) {
    ast::include(assigned, statement->assigned);
  }
  try {
    unlessLeft(assigned, [&] { execute(rest); });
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
  return choose(
      expression, test, [&] { return evaluate(expression[1]); }, [&] { return evaluate(expression[2]); });
}

Object Evaluator::choose(const ast::Expression& expression, const Object& test, const std::function<Object()>& whenTrue,
                         const std::function<Object()>& whenFalse) {
  moveTo(expression.place);
  const Tile condition = conditionOf(test);
  const size_t firstValue = b.fn.valueCount();
  Object ifTrue;
  Object ifFalse;
  Branch first = makeBranch(frame_->flow, [&] { ifTrue = whenTrue(); });
  Branch second = makeBranch(frame_->flow, [&] { ifFalse = whenFalse(); });
  Junction junction(b, condition.id, firstValue, std::move(first), std::move(second));
  ast::Slots named;
  ast::includeNamed(named, expression);
  if (!named.empty()) junction.merge(frame_->flow, named, frame_->syntax());
  const std::optional<Object> joined = junction.join(ifTrue, ifFalse);
  if (!joined)
    userError("branch-type-mismatch", "one side is {} and the other {}", describe(ifTrue), describe(ifFalse));
  return hasVocabulary() ? *joined : materialize(b, *joined);
}

}  // namespace tilework::frontend
