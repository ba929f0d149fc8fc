// Lambdas and nested functions. A closure is a Method whose `self` holds the variables that its text mentions, so its
// tiles pass through branches and loops like any others. Reading it in the frame that made it captures them anew, which
// gives Python's late binding.
#include <algorithm>
#include <utility>

#include "frontend/evaluator.h"
#include "frontend/parser.h"

namespace tilework::frontend {
namespace {

const Object* fieldOf(const Object& captured, std::string_view name) {
  const Tuple* tuple = captured.as<Tuple>();
  if (tuple == nullptr) return nullptr;
  const auto field = std::ranges::find(tuple->fields, name);
  return field == tuple->fields.end() ? nullptr : &tuple->items[field - tuple->fields.begin()];
}

}  // namespace

Object Evaluator::makeClosure(const ast::Expression& expression) {
  std::shared_ptr<const ast::Function>& syntax = nestedFunctions_[&expression];
  if (!syntax) syntax = parseNested(frame_->syntax(), expression.place);
  if (frame_->serial == 0) frame_->serial = ++framesWithClosures_;
  auto function = std::make_shared<Definition>(
      Definition{syntax, frame_->definition.origin, frame_->definition.vocabulary, frame_->serial});

  // Defaults are evaluated now, and kept under their parameters' names.
  Frame inner{*function, {Objects(syntax->names.size(), Unbound{})}, capture(*function, {})};
  Objects defaults;
  for (const ast::Parameter& parameter : syntax->parameters) {
    if (parameter.fallback == nullptr) continue;
    const Entering entering(frame_, inner);
    defaults.push_back(evaluate(*parameter.fallback));
    function->settled.emplace_back(parameter.name);
  }
  const Object captured = capture(*function, Object::tuple(std::move(defaults), function->settled));
  return Method{std::shared_ptr<const Definition>(std::move(function)), captured};
}

Object Evaluator::capture(const Definition& function, const Object& earlier) {
  Objects values;
  std::vector<std::string> names;
  const ast::Function& syntax = *function.syntax;
  const auto add = [&](std::string_view name, const Object& value) {
    if (value.is<Unbound>() || syntax.text.find(name) == std::string_view::npos || std::ranges::count(names, name) > 0)
      return;
    values.push_back(recaptured(value));
    names.emplace_back(name);
  };
  capturing_.push_back(&syntax);
  for (const std::string& name : function.settled) {
    if (const Object* value = fieldOf(earlier, name)) add(name, *value);
  }
  for (size_t slot = 0; slot < frame_->flow.variables.size(); ++slot)
    add(frame_->syntax().names[slot], frame_->flow.variables[slot]);
  if (const Tuple* outer = frame_->captured.as<Tuple>()) {
    for (size_t i = 0; i < outer->items.size(); ++i) add(outer->fields[i], outer->items[i]);
  }
  capturing_.pop_back();
  countSteps(std::ssize(frame_->flow.variables));
  return Object::tuple(std::move(values), std::move(names));
}

Object Evaluator::recaptured(const Object& object, const ast::Slots& ending) {
  if (frame_->serial == 0) return object;
  if (const Tuple* tuple = object.as<Tuple>()) {
    Objects items;
    for (const Object& item : tuple->items) items.push_back(recaptured(item, ending));
    return Object::tuple(std::move(items), *tuple);
  }
  const Method* closure = object.as<Method>();
  const Definition* function = closure != nullptr ? closure->function.as<Definition>() : nullptr;
  if (function == nullptr || function->maker != frame_->serial) return object;
  // One that names itself finds itself in `localNamed`.
  if (std::ranges::count(capturing_, function->syntax.get()) > 0) return Unbound{};
  auto updated = std::make_shared<Definition>(*function);
  for (const int slot : ending) updated->settled.emplace_back(frame_->syntax().names[slot]);
  return Method{std::shared_ptr<const Definition>(std::move(updated)), capture(*function, closure->self)};
}

std::optional<Object> Evaluator::localNamed(int slot) {
  const Object& local = frame_->flow.variables[slot];
  if (!local.is<Unbound>()) return recaptured(local);
  if (frame_->definition.maker == 0) return std::nullopt;
  const std::string_view name = frame_->syntax().names[slot];
  if (name == frame_->syntax().name)
    return Method{std::make_shared<const Definition>(frame_->definition), frame_->captured};
  const Object* captured = fieldOf(frame_->captured, name);
  return captured != nullptr && !captured->is<Unbound>() ? std::optional(*captured) : std::nullopt;
}

}  // namespace tilework::frontend
