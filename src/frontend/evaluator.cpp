#include "frontend/evaluator.h"

#include <utility>

#include "frontend/call.h"
#include "frontend/operators.h"

namespace tilework::frontend {
namespace {

/// Only this many of the outermost calls are listed under an error.
constexpr int kListedCalls = 12;

}  // namespace

Evaluator::Nesting::Nesting(int& depth, int limit) : depth_(depth) {
  if (depth >= limit) fail(ErrorKind::Limit, "nested-too-deeply", "this code is nested too deeply");
  ++depth;
}

void Evaluator::runKernel(const Definition& kernel, Objects arguments) {
  if (kernel.vocabulary) {
    arguments.insert(arguments.begin(), kernel.origin);
    arguments = itemsOf(*this, host.consult(kernel, "parameters", {arguments}));
  }
  run(kernel, std::move(arguments));
}

Object Evaluator::call(const Object& callee, Arguments arguments) {
  if (const Method* method = callee.as<Method>()) {
    arguments.positional.insert(arguments.positional.begin(), method->self);
    return call(method->function, std::move(arguments));
  }
  for (const Object& argument : arguments.positional) countSize(argument);
  if (const Builtin* builtin = callee.as<Builtin>())
    return builtin->handler(Call(*this, *builtin, std::move(arguments)));
  if (const Definition* function = callee.as<Definition>()) return inlineCall(*function, std::move(arguments), callee);
  if (!callee.is<HostObject>()) userError("not-callable", "{} cannot be called", describe(callee));
  return host.call(callee, arguments);
}

Object Evaluator::inlineCall(const Definition& function, Arguments arguments, const Object& callee) {
  Object captured;
  if (function.maker != 0) {
    captured = arguments.positional.at(0);
    arguments.positional.erase(arguments.positional.begin());
  }
  Objects bound = bindArguments(callee, function.syntax->parameters, std::move(arguments));
  if (callDepth_ == kMaxCallDepth) {
    fail(ErrorKind::Limit, "recursion-too-deep",
         "calls to {} go more than {} deep; a recursion must end at compile time", function.syntax->name,
         kMaxCallDepth);
  }
  const ir::Location site = b.location;
  try {
    const Nesting nesting(callDepth_, kMaxCallDepth);
    Object result = run(function, std::move(bound), std::move(captured));
    b.location = site;
    return result;
  } catch (Error& error) {
    if (error.span() && (frame_ == nullptr || frame_->isUsers()) && callDepth_ < kListedCalls)
      error.addNote("called from", b.fn[site]);
    throw;
  }
}

Object Evaluator::run(const Definition& function, Objects arguments, Object captured) {
  const ast::Function& syntax = *function.syntax;
  countSteps(std::ssize(syntax.names) / 4);
  Frame frame{function, {Objects(syntax.names.size(), Unbound{})}, std::move(captured)};
  const Entering entering(frame_, frame);

  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].is<Unbound>()) continue;
    const ast::Parameter& parameter = syntax.parameters[i];
    std::optional<Object> known = localNamed(parameter.slot);
    if (!known && frame.isUsers()) known = host.defaultOf(function, parameter.name);
    arguments[i] = known ? *known : evaluate(*parameter.fallback);
  }
  for (size_t i = 0; i < arguments.size(); ++i)
    frame.flow.variables[syntax.parameters[i].slot] = std::move(arguments[i]);
  execute(syntax.body);
  return frame.flow.result.is<Unbound>() ? Object() : std::move(frame.flow.result);
}

void Evaluator::moveTo(const ast::Place& place) {
  if (!frame_->isUsers()) return;
  ir::Location& location = locations_[&place];
  if (!location) location = b.fn.addLocation(frame_->syntax().spanOf(place));
  b.location = location;
}

void Evaluator::locate(Error& error, const ast::Place& place) const {
  if (frame_->isUsers()) error.locate(frame_->syntax().spanOf(place));
}

void Evaluator::countSteps(int64_t count) {
  steps_ += count;
  if (steps_ <= kMaxSteps && b.fn.opCount() <= kMaxOps) return;
  fail(ErrorKind::Limit, "unrolled-too-far", "the kernel unrolls to more than {} {}; use range() for long loops",
       steps_ > kMaxSteps ? kMaxSteps : int64_t{kMaxOps}, steps_ > kMaxSteps ? "steps of evaluation" : "operations");
}

void Evaluator::countSize(const Object& object) {
  if (const Tuple* tuple = object.as<Tuple>()) countSteps(tuple->weight);
  if (const std::string* text = object.as<std::string>()) countSteps(std::ssize(*text) / 64);
}

}  // namespace tilework::frontend
