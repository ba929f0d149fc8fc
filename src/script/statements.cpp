#include <algorithm>

#include "frontend/attributes.h"
#include "frontend/operators.h"
#include "script/interpreter.h"
#include "script/kernels.h"
#include "script/program.h"
#include "script/skipping.h"

namespace tilework::script {
namespace {

using Kind = Statement::Kind;
using Node = ast::Expression::Kind;

constexpr const char* kChangeOfHeldList = "changing a list that is an argument or part of something else";

bool isTopLevel(const Site& site) { return site.scope->outer == nullptr; }

}  // namespace

void Interpreter::runModule(const Site& site) {
  for (const Statement& statement : site.file->statements) {
    steps_ = 0;
    execute(statement, site);
  }
}

Interpreter::Exit Interpreter::execute(const Block& block, const Site& site) {
  for (const Statement& statement : block) {
    if (const Exit exit = execute(statement, site); exit != Exit::None) return exit;
  }
  return Exit::None;
}

Interpreter::Exit Interpreter::execute(const Statement& statement, const Site& site) {
  try {
    const Nesting nesting(*this);
    return executeHere(statement, site);
  } catch (Error& error) {
    error.locate(site.spanOf(statement.place));
    // Where the loop around would go on is unknown if the statement may jump.
    if (!isTopLevel(site) || (depth_ > 0 && (error.kind() == ErrorKind::Limit || mayJump(statement)))) throw;
    if (depth_ == 0) steps_ = 0;
    skip(statement, site, error);
    return Exit::None;
  }
}

void Interpreter::skip(const Statement& statement, const Site& site, const Error& cause) {
  steps_ += doubtEffects(*this, statement, site, cause);
  for (const std::string_view name : namesSetBy(statement)) {
    site.scope->names[std::string(name)] = cause;
    site.scope->skipped[std::string(name)] = {site.file, &statement};
  }
  latestSkip_ = cause;
}

Interpreter::Exit Interpreter::executeHere(const Statement& statement, const Site& site) {
  switch (statement.kind) {
    case Kind::Evaluate: executeExpression(statement, site); break;
    case Kind::Assign: {
      if (statement.isAugmented) {
        augment(statement, site);
        break;
      }
      const Object value = evaluate(*statement.value, site);
      for (const ast::Expression* target : statement.targets) assign(*target, value, site);
      break;
    }
    case Kind::Return: returned_ = evaluate(*statement.value, site); return Exit::Return;
    case Kind::Assert:
      if (isTopLevel(site)) needsPython("an assertion outside a function");
      if (!isTrue(evaluate(*statement.value, site))) userError("static-assert", "this assertion fails");
      break;
    case Kind::Break: return Exit::Break;
    case Kind::Continue: return Exit::Continue;
    case Kind::If:
      return execute(isTrue(evaluate(*statement.value, site)) ? statement.body : statement.otherwise, site);
    case Kind::For:
    case Kind::While: return executeLoop(statement, site);
    case Kind::Try: return attempt(statement, site);
    case Kind::Define: define(statement, site); break;
    case Kind::Imports:
      for (const Import& one : statement.imports) import(one, site, statement.place);
      break;
    case Kind::Refused: throw Error(statement.failure.value());
  }
  return Exit::None;
}

// Whether Python would have raised is unknown where our own run fails, so then whatever a handler sets is unknown too.
Interpreter::Exit Interpreter::attempt(const Statement& statement, const Site& site) {
  const std::optional<Error> earlier = std::exchange(latestSkip_, std::nullopt);
  const Exit exit = execute(statement.body, site);
  if (const std::optional<Error> cause = latestSkip_) {
    for (const Statement& handler : statement.otherwise) skip(handler, site, *cause);
  } else {
    latestSkip_ = earlier;
  }
  return exit;
}

Interpreter::Exit Interpreter::executeLoop(const Statement& loop, const Site& site) {
  const Objects items = loop.kind == Kind::For ? itemsOf(evaluate(*loop.value, site)) : Objects{};
  for (size_t trip = 0; loop.kind == Kind::For ? trip < items.size() : isTrue(evaluate(*loop.value, site)); ++trip) {
    if (loop.kind == Kind::For) assign(*loop.targets.front(), items[trip], site);
    const Exit exit = execute(loop.body, site);
    if (exit == Exit::Break) return Exit::None;
    if (exit == Exit::Return) return exit;
  }
  return execute(loop.otherwise, site);
}

void Interpreter::executeExpression(const Statement& statement, const Site& site) {
  const ast::Expression* container = changedContainer(statement);
  if (container == nullptr && isTopLevel(site)) {
    if (statement.value->kind == Node::String) return;
    needsPython("a call whose result is dropped");
  }
  const Object list = container != nullptr ? evaluate(*container, site) : Object();
  if (!list.is<frontend::Tuple>()) {
    evaluate(*statement.value, site);
    return;
  }
  const ast::Expression& call = *statement.value;
  const std::string_view method = call[0].name;
  if (call.operands.size() != 2 || (method != "append" && method != "extend")) needsPython(strf("list.{}", method));
  Objects items = itemsOf(list);
  const Object added = evaluate(call[1], site);
  for (Object& item : method == "append" ? Objects{added} : itemsOf(added)) items.push_back(std::move(item));
  changeList(*container, list, std::move(items), site);
}

void Interpreter::augment(const Statement& statement, const Site& site) {
  const ast::Expression& target = *statement.targets.front();
  const Object old = evaluate(target, site);
  if (const auto* dictionary = valueAs<Dictionary>(old); dictionary && statement.value->op == ast::Operator::BitOr)
    return dictionary->update(*this, evaluate((*statement.value)[1], site));
  const Object value = evaluate(*statement.value, site);
  assign(target, value, site);
  if (isList(old)) replaceList(old, value, site, statement.place);
}

void Interpreter::changeList(const ast::Expression& container, const Object& old, Objects items, const Site& site) {
  const auto isOld = [&](const Object& other) { return other.as<frontend::Tuple>() == old.as<frontend::Tuple>(); };
  if (container.kind != Node::Name || std::ranges::any_of(passed_, isOld)) needsPython(kChangeOfHeldList);
  replaceList(old, makeList(std::move(items)), site, container.place);
}

// Tuples never change, so every name that can be seen to hold the list gets the new one, and other holders a doubt.
void Interpreter::replaceList(const Object& old, const Object& changed, const Site& site, const ast::Place& place) {
  for (Scope* scope = site.scope.get(); scope != nullptr; scope = scope->outer.get()) {
    for (auto& [name, binding] : scope->names) {
      const Object* value = std::get_if<Object>(&binding);
      if (value != nullptr && value->as<frontend::Tuple>() == old.as<frontend::Tuple>()) binding = changed;
    }
  }
  if (Doubt* mark = doubtOf(old)) {
    program.doubt(*mark, Error(ErrorKind::User, "needs-python", strf("{} needs live Python", kChangeOfHeldList),
                               site.spanOf(place)));
  }
}

void Interpreter::assign(const ast::Expression& target, const Object& value, const Site& site) {
  if (target.kind == Node::Name) {
    site.scope->names[std::string(target.name)] = value;
  } else if (target.kind == Node::Tuple) {
    const Objects items = itemsOf(value);
    if (items.size() != target.operands.size()) {
      userError("invalid-assignment", "cannot unpack {} values into {} names", items.size(), target.operands.size());
    }
    for (size_t i = 0; i < items.size(); ++i) assign(target[i], items[i], site);
  } else if (target.kind == Node::Subscript) {
    const Object container = evaluate(target[0], site);
    const Object index = evaluate(target[1], site);
    if (const auto* dictionary = valueAs<Dictionary>(container)) return dictionary->set(index, value);
    if (const auto* globals = valueAs<Namespace>(container); globals != nullptr && globals->scope) {
      globals->scope->names[toString(index)] = value;
      return;
    }
    changeList(target[0], container, itemsOf(withItem(*context, container, index, value)), site);
  } else if (target.kind != Node::Attribute || !target.name.starts_with("__")) {
    needsPython("this assignment");
  }
}

void Interpreter::define(const Statement& statement, const Site& site) {
  Function function;
  function.site = site;
  function.definition = &statement;
  function.parameters = statement.parameters;
  Object value = makeFunction(std::move(function));
  for (auto decorator = statement.targets.rbegin(); decorator != statement.targets.rend(); ++decorator) {
    try {
      value = invoke(evaluate(**decorator, site), {{value}});
    } catch (Error& error) {
      error.locate(site.spanOf((*decorator)->place));
      const std::optional<Kernel> kernel = kernelOf(value);
      if (!kernel) throw;
      value = wrap(kernel->within(error));
    }
  }
  site.scope->names[std::string(statement.name)] = std::move(value);
}

void Interpreter::import(const Import& import, const Site& site, const ast::Place& place) {
  try {
    // What another file skips is no sign that importing it raises.
    const std::optional<Error> earlier = latestSkip_;
    const Object module = program.import(*this, import.module, site.file->arena.source->path);
    latestSkip_ = earlier;
    if (import.member != "*") {
      site.scope->names[import.alias] =
          import.member.empty() ? module : frontend::attribute(*context, module, import.member);
    } else if (const auto* read = valueAs<Namespace>(module); read != nullptr && read->scope) {
      for (const auto& [name, binding] : read->scope->names) {
        if (!name.starts_with('_')) site.scope->names[name] = binding;
      }
    }
  } catch (Error& error) {
    error.locate(site.spanOf(place));
    site.scope->names[import.alias] = error;
    latestSkip_ = error;
  }
}

}  // namespace tilework::script
