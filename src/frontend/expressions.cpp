#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "frontend/attributes.h"
#include "frontend/builtins.h"
#include "frontend/evaluator.h"
#include "frontend/formats.h"
#include "frontend/operators.h"
#include "frontend/prelude.h"
#include "lang/arithmetic.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using Kind = ast::Expression::Kind;
using lang::Tile;

constexpr int kStepsOfHost = 16;

/// Integers are exempt: `axis % rank` relies on Python's rule on purpose.
bool remaindersDiffer(const Object& left, const Object& right) {
  const auto* x = left.as<lang::Literal>();
  const auto* y = right.as<lang::Literal>();
  if (x == nullptr || y == nullptr || std::max(x->kind, y->kind) != lang::NumberKind::Float) return false;
  return std::fmod(x->toDouble(), y->toDouble()) * y->toDouble() < 0;
}

}  // namespace

Object Evaluator::evaluate(const ast::Expression& expression) {
  try {
    const Nesting nesting(depth_, kMaxEvaluationDepth);
    Object value = evaluateHere(expression);
    // These may have asked the Host.
    const bool isSlow = expression.kind == Kind::Attribute || expression.kind == Kind::Call || value.is<HostObject>();
    countSteps(isSlow ? kStepsOfHost : 1);
    const bool isShared = value.is<Tuple>() && (expression.kind == Kind::Name || expression.kind == Kind::Attribute);
    if (!isShared) countSize(value);
    return value;
  } catch (Error& error) {
    locate(error, expression.place);
    throw;
  }
}

Object Evaluator::evaluateHere(const ast::Expression& expression) {
  switch (expression.kind) {
    case Kind::None: return {};
    case Kind::Number: return expression.number.value();
    case Kind::String: return expression.string;
    case Kind::Formatted: {
      if (hasVocabulary()) return formatInVocabulary(expression);
      std::string text;
      for (const ast::Expression* part : expression.operands)
        checkStringSize((text += toString(evaluate(*part))).size());
      return text;
    }
    case Kind::Field: return evaluateField(expression);
    case Kind::Name: return lookUp(expression);
    case Kind::Attribute: {
      const Object object = evaluate(expression[0]);
      if (object.is<Tile>()) moveTo(expression.place);
      return attributeOf(object, expression.name);
    }
    case Kind::Subscript: {
      const Object object = evaluate(expression[0]);
      const Object index =
          object.is<Tile>() ? evaluateTileIndex(expression[1], object.as<Tile>()->rank()) : evaluate(expression[1]);
      moveTo(expression.place);
      return itemOf(object, index);
    }
    case Kind::Slice: return Slice{evaluate(expression[0]), evaluate(expression[1]), evaluate(expression[2])};
    case Kind::Call: {
      Object callee;
      return evaluateCall(expression, callee);
    }
    case Kind::Tuple: {
      Objects items;
      for (const ast::Expression* item : expression.operands) appendItems(*item, items);
      return Object::tuple(std::move(items));
    }
    case Kind::Comprehension: return evaluateComprehension(expression);
    case Kind::Unary: {
      const Object operand = evaluate(expression[0]);
      if (operand.is<Tile>()) moveTo(expression.place);
      return operateOn(expression.op, operand);
    }
    case Kind::Binary: {
      const Object left = evaluate(expression[0]);
      return evaluateBinary(expression, left, evaluate(expression[1]));
    }
    case Kind::Logical: return hasVocabulary() ? evaluateLazily(expression) : evaluateLogical(expression);
    case Kind::Conditional: return evaluateConditional(expression);
    case Kind::Named: {
      const Object value = evaluate(expression[1]);
      moveTo(expression.place);
      assignValue(expression[0], value);
      return evaluate(expression[0]);
    }
    default:
      if (hasVocabulary() && expression.kind == Kind::Lambda) return makeClosure(expression);
      if (hasVocabulary() && expression.name == ast::kEllipsis) return consult("ellipsis", {});
      userError("unsupported-syntax", "a kernel cannot use {}", expression.name.empty() ? "'*' here" : expression.name);
  }
}

// The first `...` stands for the axes that the other indices leave.
Object Evaluator::evaluateTileIndex(const ast::Expression& index, int rank) {
  const ast::Expression* const only = &index;
  const std::span parts = index.kind == Kind::Tuple ? std::span(index.operands) : std::span(&only, 1);
  const auto ellipsis = std::ranges::find(parts, "'...'", &ast::Expression::name);
  if (ellipsis == parts.end()) return evaluate(index);
  Objects items;
  std::ptrdiff_t position = 0;
  for (const ast::Expression* part : parts) {
    part == *ellipsis ? void(position = std::ssize(items)) : appendItems(*part, items);
  }
  const auto used = std::ranges::count_if(items, [](const Object& item) { return !item.is<None>(); });
  items.insert(items.begin() + position, std::max<std::ptrdiff_t>(0, rank - used), Slice{});
  return Object::tuple(std::move(items));
}

Object Evaluator::lookUp(const ast::Expression& name) {
  const Unbound* unbound = frame_->flow.variables[name.slot].as<Unbound>();
  if (unbound != nullptr && !unbound->reason.empty())
    userError("undefined-name", "'{}' has no value here: {}", name.name, unbound->reason);
  if (std::optional<Object> local = localNamed(name.slot)) return std::move(*local);
  countSteps(kStepsOfHost);
  std::optional<Object> global =
      frame_->isUsers() ? host.lookUp(frame_->definition, name.name) : preludeGlobal(name.name);
  if (!global) userError("undefined-name", "'{}' is not defined", name.name);
  return std::move(*global);
}

Object Evaluator::evaluateBinary(const ast::Expression& expression, const Object& left, const Object& right) {
  if (left.is<Tile>() || right.is<Tile>() || hasVocabulary()) moveTo(expression.place);
  countSize(left);
  countSize(right);
  if (expression.op == ast::Operator::Mod && !hasVocabulary() && remaindersDiffer(left, right)) {
    host.warn("'%' on constants takes the sign of the divisor, but on run-time floats that of the dividend",
              frame_->syntax().spanOf(expression.place));
  }
  return operateOn(expression.op, left, right);
}

// A constant that decides the answer ends the evaluation. Tiles never do: they are combined element by element.
Object Evaluator::evaluateLogical(const ast::Expression& expression) {
  const bool isAnd = expression.op == ast::Operator::And;
  std::optional<Tile> combined;
  Object value;
  const ast::Expression* lastRight = nullptr;
  Object lastRightValue;
  for (const ast::Expression* operand : expression.operands) {
    if (operand->kind == Kind::Binary) {
      const Object left = &(*operand)[0] == lastRight ? lastRightValue : evaluate((*operand)[0]);
      lastRight = &(*operand)[1];
      lastRightValue = evaluate(*lastRight);
      value = evaluateBinary(*operand, left, lastRightValue);
    } else {
      value = evaluate(*operand);
    }
    const Tile* tile = value.as<Tile>();
    if (tile == nullptr) {
      if (isTrue(*this, value) != isAnd) return value;
      continue;
    }
    if (combined && !(combined->dtype.isBool() && tile->dtype.isBool())) {
      userError("type-mismatch", "'{}' combines int1 values, not {} and {}; compare them first",
                ast::symbolOf(expression.op), combined->dtype.name(), tile->dtype.name());
    }
    moveTo(expression.place);
    combined = combined ? lang::binary(b, isAnd ? lang::BinaryOp::And : lang::BinaryOp::Or, *combined, *tile) : *tile;
  }
  return combined ? *combined : value;
}

void Evaluator::appendItems(const ast::Expression& expression, Objects& items) {
  if (expression.kind != Kind::Starred) {
    items.push_back(evaluate(expression));
    return;
  }
  for (Object& item : itemsOf(*this, evaluate(expression[0]))) items.push_back(std::move(item));
  countSteps(std::ssize(items));
}

Object Evaluator::evaluateCall(const ast::Expression& expression, Object& callee) {
  callee = evaluate(expression[0]);
  if (options.hasProbes && evaluateProbe(expression, callee)) return {};
  if (hasVocabulary() && callee.is<HostObject>() && host.attribute(callee, "takes_source"))
    return quoteCall(expression, callee);
  Arguments arguments;
  for (const ast::Expression* argument : std::span(expression.operands).subspan(1)) {
    if (argument->kind == Kind::Keyword) {
      arguments.keywords.emplace_back(argument->name, evaluate((*argument)[0]));
    } else {
      appendItems(*argument, arguments.positional);
    }
  }
  moveTo(expression.place);
  return hasVocabulary() ? callInVocabulary(callee, std::move(arguments)) : call(callee, std::move(arguments));
}

Object Evaluator::evaluateComprehension(const ast::Expression& expression) {
  const Objects sequence = itemsOf(*this, evaluate(expression[2]));
  ast::Slots targets;
  ast::includeTargets(targets, expression[1]);
  Objects hidden;
  for (const int slot : targets) hidden.push_back(frame_->flow.variables[slot]);
  countSteps(std::ssize(sequence));
  Objects items;
  for (const Object& item : sequence) {
    assign(expression[1], item);
    bool isKept = true;
    for (size_t i = 3; i < expression.operands.size(); ++i) isKept = isKept && isTrue(*this, evaluate(expression[i]));
    if (isKept) appendItems(expression[0], items);
  }
  Object result = recaptured(Object::tuple(std::move(items)), targets);
  for (size_t i = 0; i < targets.size(); ++i) frame_->flow.variables[targets[i]] = std::move(hidden[i]);
  return result;
}

std::string Evaluator::evaluateFormat(const ast::Expression& field) {
  const std::string format = field.operands.size() > 1 ? toString(evaluate(field[1])) : field.string;
  checkFieldFormat(format);
  return format;
}

Object Evaluator::evaluateField(const ast::Expression& expression) {
  Object value = evaluate(expression[0]);
  // A label asks for the `repr`.
  const std::string format = expression.string.empty() && !expression.name.empty() ? "!r" : evaluateFormat(expression);
  if (!format.empty() && value.isConstant()) value = call(attribute(*this, "{" + format + "}", "format"), {{value}});
  return std::string(expression.name) + toString(value);
}

}  // namespace tilework::frontend
