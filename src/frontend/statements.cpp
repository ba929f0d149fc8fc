#include <algorithm>
#include <utility>

#include "frontend/builtins.h"
#include "frontend/evaluator.h"
#include "frontend/operators.h"
#include "support/error.h"

namespace tilework::frontend {

using Kind = ast::Statement::Kind;
using Node = ast::Expression::Kind;

namespace {

const ast::Expression& withoutStar(const ast::Expression& target) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): nodes belong to their tree
  return target.kind == Node::Starred ? target[0] : target;
}

}  // namespace

void Evaluator::execute(Statements block) {
  for (size_t i = 0; i < block.size() && frame_->flow.left != Flow::Left::Yes; ++i) {
    if (frame_->flow.left == Flow::Left::Maybe) {
      executeUnlessLeft(block.subspan(i));
      return;
    }
    execute(*block[i]);
  }
}

void Evaluator::execute(const ast::Statement& statement) {
  try {
    const Nesting nesting(depth_, kMaxEvaluationDepth);
    countSteps();
    executeHere(statement);
  } catch (Error& error) {
    locate(error, statement.place);
    throw;
  }
}

void Evaluator::executeHere(const ast::Statement& statement) {
  switch (statement.kind) {
    case Kind::Evaluate: executeExpression(*statement.value); break;
    case Kind::Assign: {
      const Object value = evaluate(*statement.value);
      moveTo(statement.place);
      for (const ast::Expression* target : statement.targets) assignValue(*target, value);
      break;
    }
    case Kind::AssignConstexpr: assign(*statement.targets.front(), evaluate(*statement.value)); break;
    case Kind::Return: executeReturn(statement); break;
    case Kind::Break: frame_->flow.leave(Jump::Break); break;
    case Kind::Continue: frame_->flow.leave(Jump::Continue); break;
    case Kind::If: executeIf(statement); break;
    case Kind::For: executeFor(statement); break;
    case Kind::While: executeWhile(statement); break;
    case Kind::Assert: executeAssert(statement); break;
  }
}

void Evaluator::assign(const ast::Expression& target, const Object& value) {
  if (target.kind == Node::Name) {
    frame_->flow.variables[target.slot] = value;
  } else if (target.kind == Node::Tuple) {
    const Objects parts = unpack(target, value);
    for (size_t i = 0; i < parts.size(); ++i) assign(withoutStar(target[i]), parts[i]);
  } else if (target.kind == Node::Subscript && hasVocabulary()) {
    consult("set_item", {evaluate(target[0]), evaluate(target[1]), value});
  } else if (target.kind == Node::Subscript && target[0].kind == Node::Name) {
    const Object tuple = evaluate(target[0]);
    countSize(tuple);
    assign(target[0], withItem(*this, tuple, evaluate(target[1]), value));
  } else {
    userError("invalid-assignment", "a kernel can assign only to names, and to the items of a tuple");
  }
}

void Evaluator::assignValue(const ast::Expression& target, const Object& value) {
  countSize(value);
  if (target.kind == Node::Tuple) {
    const Objects parts = unpack(target, value);
    for (size_t i = 0; i < parts.size(); ++i) assignValue(withoutStar(target[i]), parts[i]);
    return;
  }
  const bool staysConstant =
      hasVocabulary() || (target.kind == Node::Name && ast::includes(frame_->syntax().constants, target.slot));
  assign(target, staysConstant ? value : materialize(b, value));
}

Objects Evaluator::unpack(const ast::Expression& target, const Object& value) {
  const Objects items = itemsOf(*this, value);
  const auto isStarred = [](const ast::Expression* part) { return part->kind == Node::Starred; };
  const int64_t stars = std::count_if(target.operands.begin(), target.operands.end(), isStarred);
  const int64_t surplus = std::ssize(items) - (std::ssize(target.operands) - stars);
  // Triton drops the values that no name takes, and kernels rely on that.
  if (stars > 1 || surplus < 0 || (stars == 0 && surplus > 0 && hasVocabulary())) {
    userError("invalid-assignment", "cannot unpack {} values into {} names", items.size(), target.operands.size());
  }
  auto next = items.begin();
  Objects parts;
  for (const ast::Expression* part : target.operands) {
    parts.push_back(isStarred(part) ? Object::tuple({next, next + surplus}) : *next);
    next += isStarred(part) ? surplus : 1;
  }
  return parts;
}

// `tl.multiple_of(x, 16)` on a line of its own speaks of `x` from there on.
void Evaluator::applyHint(const Object& hinted) {
  const lang::Tile* tile = hinted.as<lang::Tile>();
  if (tile == nullptr) return;
  for (const ir::Op* hint = b.fn.definer(tile->id, ir::Opcode::Hint); hint != nullptr;
       hint = b.fn.definer(hint->operands[0], ir::Opcode::Hint)) {
    countSteps(std::ssize(frame_->flow.variables));
    for (Object& variable : frame_->flow.variables) {
      if (isSame(variable, tile->with(hint->operands[0]))) variable = hinted;
    }
  }
}

void Evaluator::executeReturn(const ast::Statement& statement) {
  const Object value = evaluate(*statement.value);
  moveTo(statement.place);
  countSize(value);
  // The prelude's private functions also compute shapes.
  const bool keepsConstants = hasVocabulary() || (!frame_->isUsers() && frame_->syntax().name.starts_with('_'));
  frame_->flow.leave(Jump::Return, keepsConstants ? value : materialize(b, value));
}

void Evaluator::executeExpression(const ast::Expression& expression) {
  if (expression.kind != Node::Call) {
    evaluate(expression);
    return;
  }
  Object callee;
  applyHint(evaluateCall(expression, callee));
  if (const Method* method = callee.as<Method>()) callee = Object(method->function);
  const Definition* function = callee.as<Definition>();
  if (!callee.is<HostObject>() && (function == nullptr || !function->origin)) return;
  if (const std::optional<Object> advice = host.attribute(callee, "_must_use_result")) {
    userError("unused-result", "the result of {} must be used{}", toString(callee),
              advice->is<std::string>() ? ": " + toString(*advice) : "");
  }
}

void Evaluator::executeAssert(const ast::Statement& statement) {
  if (!options.debug) return;
  Arguments arguments{{evaluate(*statement.value)}};
  for (const ast::Expression* message : statement.targets) arguments.positional.push_back(evaluate(*message));
  moveTo(statement.place);
  call(languageMember("device_assert").value(), std::move(arguments));
}

}  // namespace tilework::frontend
