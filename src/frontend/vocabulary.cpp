// A function with a vocabulary keeps the evaluator's names, tuples and control flow, and takes from the Host what its
// operators, attributes and calls mean. Its numbers stay constants until they meet a tile, and its `and` and `or` stop
// early and give a bool. The vocabulary has these members, and answers by calling `lang` through the Host:
//
//   parameters(kernel, *values)       What a kernel's body sees of its arguments
//   operate(symbol, *operands)        An operator, if an operand has a run-time part
//   attribute(object, name)           Of a number, a tile, or a tuple with a class
//   item(object, index)               If either has a run-time part, and the evaluator cannot tell by itself
//   set_item(object, index, value)
//   resolve(callee)                   The Definition to inline for it; or itself, to be given to `call`
//   call(callee, *arguments)
//   quote(callee, function, names, values, *texts)   For a callee with `takes_source`, whose arguments are not
//   evaluated ellipsis()                        The value of `...` field(value, label, format), join(*parts)        An
//   f-string with a run-time part
#include <algorithm>
#include <utility>

#include "frontend/attributes.h"
#include "frontend/builtins.h"
#include "frontend/evaluator.h"
#include "frontend/operators.h"

namespace tilework::frontend {
namespace {

using ast::Operator;
using Kind = ast::Expression::Kind;

/// A tile, or a tuple with a class of the Host's.
bool isOperand(const Object& object) {
  return object.is<lang::Tile>() || (object.is<Tuple>() && !object.as<Tuple>()->type.is<None>());
}

ast::Slots slotsIn(const ast::Expression& expression) {
  ast::Slots slots;
  for (std::vector<const ast::Expression*> open{&expression}; !open.empty();) {
    const ast::Expression& next = *open.back();
    open.pop_back();
    if (next.kind == Kind::Name) ast::include(slots, {next.slot});
    open.insert(open.end(), next.operands.begin(), next.operands.end());
  }
  return slots;
}

}  // namespace

Object Evaluator::consult(std::string_view member, Objects arguments) {
  return host.consult(frame_->definition, member, {std::move(arguments)});
}

Object Evaluator::operateOn(Operator op, const Object& operand) {
  if (!hasVocabulary() || !isOperand(operand)) return applyUnary(*this, op, operand);
  return consult("operate", {std::string(ast::symbolOf(op)), operand});
}

Object Evaluator::operateOn(Operator op, const Object& left, const Object& right) {
  if (!hasVocabulary() || op == Operator::Is || op == Operator::IsNot) return applyBinary(*this, op, left, right);
  const bool compares = op == Operator::Eq || op == Operator::Ne || op == Operator::In || op == Operator::NotIn;
  const auto isForeign = [&](const Object& operand) {
    return isOperand(operand) || (compares && !operand.isConstant());
  };
  if (!isForeign(left) && !isForeign(right)) return applyBinary(*this, op, left, right);
  return consult("operate", {std::string(ast::symbolOf(op)), left, right});
}

Object Evaluator::attributeOf(const Object& object, std::string_view name) {
  if (!hasVocabulary() || !(isOperand(object) || object.is<lang::Literal>())) return attribute(*this, object, name);
  return consult("attribute", {object, std::string(name)});
}

Object Evaluator::itemOf(const Object& object, const Object& index) {
  const bool isPlain = !isOperand(object) && (index.isConstant() || index.is<Slice>() || asInteger(b.fn, index));
  return hasVocabulary() && !isPlain ? consult("item", {object, index}) : subscript(*this, object, index);
}

Object Evaluator::callInVocabulary(const Object& callee, Arguments arguments) {
  const auto isInlined = [](const Object& function) {
    const Builtin* builtin = function.as<Builtin>();
    return builtin != nullptr ? builtin->name == "range" : function.is<Definition>() || function.is<Method>();
  };
  const Object function = isInlined(callee) ? callee : consult("resolve", {callee});
  if (isInlined(function)) return call(function, std::move(arguments));
  arguments.positional.insert(arguments.positional.begin(), function);
  return host.consult(frame_->definition, "call", arguments);
}

Object Evaluator::quoteCall(const ast::Expression& expression, const Object& callee) {
  Objects names;
  Objects values;
  for (const int slot : slotsIn(expression)) {
    const std::string_view name = frame_->syntax().names[slot];
    std::optional<Object> value = localNamed(slot);
    if (!value) {
      host.lookUp(frame_->definition, name);  // So that launches notice when the global changes.
      continue;
    }
    names.emplace_back(std::string(name));
    values.push_back(std::move(*value));
  }
  Objects arguments{callee, frame_->definition.origin, Object::tuple(names), Object::tuple(values)};
  for (const ast::Expression* argument : std::span(expression.operands).subspan(1))
    arguments.emplace_back(std::string(frame_->syntax().textAt(argument->place)));
  moveTo(expression.place);
  return consult("quote", std::move(arguments));
}

Object Evaluator::formatInVocabulary(const ast::Expression& expression) {
  Objects parts;
  for (const ast::Expression* part : expression.operands) {
    parts.push_back(part->kind == Kind::Field
                        ? consult("field", {evaluate((*part)[0]), std::string(part->name), part->string})
                        : evaluate(*part));
  }
  return consult("join", std::move(parts));
}

Object Evaluator::evaluateLazily(const ast::Expression& logical, size_t first, const Object& shared) {
  const ast::Expression& operand = *logical.operands[first];
  Object right;
  Object value;
  if (operand.kind == Kind::Binary) {
    const ast::Expression* previous = first > 0 ? logical.operands[first - 1] : nullptr;
    const bool isChained = previous != nullptr && previous->kind == Kind::Binary && &(*previous)[1] == &operand[0];
    const Object left = isChained ? shared : evaluate(operand[0]);
    right = evaluate(operand[1]);
    value = evaluateBinary(operand, left, right);
  } else {
    value = evaluate(operand);
  }
  if (value.is<lang::Tile>()) moveTo(operand.place);
  value = value.is<lang::Tile>() ? conditionOf(value) : Object::boolean(isTrue(*this, value));
  if (first + 1 == logical.operands.size()) return value;
  const Nesting nesting(depth_, kMaxEvaluationDepth);
  const bool isAnd = logical.op == Operator::And;
  const std::function<Object()> rest = [&] { return evaluateLazily(logical, first + 1, right); };
  if (!value.is<lang::Tile>()) return isTrue(*this, value) == isAnd ? rest() : value;
  const std::function<Object()> decided = [&] { return Object::boolean(!isAnd); };
  return choose(logical, value, isAnd ? rest : decided, isAnd ? decided : rest);
}

}  // namespace tilework::frontend
