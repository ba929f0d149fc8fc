#include "script/skipping.h"

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "script/interpreter.h"
#include "script/program.h"

namespace tilework::script {
namespace {

using Kind = Statement::Kind;
using Node = ast::Expression::Kind;

constexpr int kMaxDepth = 600;
constexpr int kMostDots = 16;

/// How much of an expression's value the code around it may change.
enum class Reach : uint8_t { Nothing, Items, All };

/// For an operand whose items end up in the result.
Reach ofItems(Reach result) { return std::min(result, Reach::Items); }
/// For an operand that ends up in the result itself.
Reach ofPart(Reach result) { return result == Reach::Nothing ? result : Reach::All; }

bool onlyReads(std::string_view method) {
  static constexpr std::array<std::string_view, 9> kReaders{"get",   "items", "keys", "values", "copy",
                                                            "index", "count", "join", "format"};
  return std::ranges::count(kReaders, method) > 0;
}

/// Stands for the value of a parameter or of a loop's variable, and shows afterwards what the code may do to it.
class Probe {
 public:
  Probe() { outer_.set({}, wrap(inner_)); }

  Object value() const { return wrap(outer_); }
  Reach reach() const {
    return outer_.entries->doubt ? Reach::All : inner_.entries->doubt ? Reach::Items : Reach::Nothing;
  }

 private:
  Dictionary outer_;
  Dictionary inner_;
};

Site inside(const Site& site) { return {site.file, std::make_shared<Scope>(Scope{site.scope})}; }

class Effects {
 public:
  Effects(Interpreter& interpreter, const Error& cause) : interpreter_(interpreter), cause_(cause) {}

  int64_t steps = 0;

  /// `kept` is for what the statement returns, or assigns to a name of the top level.
  void visit(const Statement& statement, const Site& site, Reach kept) {
    ++steps;
    const bool isTopLevel = site.scope->outer == nullptr;
    switch (statement.kind) {
      case Kind::Define:
        for (const ast::Expression* decorator : statement.targets) visit(*decorator, site, Reach::Nothing);
        if (!isTopLevel) enter(statement.parameters, &statement, nullptr, site, Reach::All);
        return;
      case Kind::Refused:
        if (statement.isClass && isTopLevel) return;
        for (const std::string_view name : statement.mentioned) visitName(name, site, Reach::All);
        break;
      case Kind::Assign: {
        const auto isName = [](const ast::Expression* target) { return target->kind == Node::Name; };
        visit(*statement.value, site, isTopLevel && std::ranges::all_of(statement.targets, isName) ? kept : Reach::All);
        if (statement.isAugmented) visit(*statement.targets.front(), site, Reach::All);
        for (const ast::Expression* target : statement.targets) visitTarget(*target, site);
        return;
      }
      case Kind::For: {
        const Site inner = inside(site);
        const Probe item = probeFor(*statement.targets.front(), inner);
        visit(statement.body, inner, kept);
        visit(statement.otherwise, inner, kept);
        return visit(*statement.value, site, item.reach() == Reach::Nothing ? Reach::Nothing : Reach::Items);
      }
      default:
        if (statement.value != nullptr)
          visit(*statement.value, site, statement.kind == Kind::Return ? kept : Reach::Nothing);
    }
    visit(statement.body, site, kept);
    visit(statement.otherwise, site, kept);
  }

 private:
  void visit(const Block& block, const Site& site, Reach kept) {
    if (depth_ > kMaxDepth) return;
    ++depth_;
    for (const Statement& statement : block) visit(statement, site, kept);
    --depth_;
  }

  void visit(const ast::Expression& node, const Site& site, Reach reach) {
    if (depth_ > kMaxDepth) return;
    ++steps;
    ++depth_;
    visitHere(node, site, reach);
    --depth_;
  }

  void visitHere(const ast::Expression& node, const Site& site, Reach reach) {
    switch (node.kind) {
      case Node::Name: return visitName(node.name, site, reach);
      case Node::Call: return visitCall(node, site, reach);
      case Node::Attribute:
        if (const std::shared_ptr<Scope> module = moduleAt(node[0], site))
          return visitName(node.name, {site.file, module}, reach);
        return visit(node[0], site, ofPart(reach));
      case Node::Comprehension: {
        const Site inner = inside(site);
        const Probe item = probeFor(node[1], inner);
        visit(node[0], inner, ofPart(reach));
        for (const ast::Expression* test : std::span(node.operands).subspan(3)) visit(*test, inner, Reach::Nothing);
        return visit(node[2], site, item.reach() == Reach::Nothing ? Reach::Nothing : Reach::Items);
      }
      case Node::Named:
        if (site.scope->outer == nullptr) site.scope->names[std::string(node[0].name)] = cause_;
        return visit(node[1], site, Reach::All);
      case Node::Subscript:
      case Node::Starred:
      case Node::Unpacked:
      case Node::Binary: reach = ofItems(reach); break;
      case Node::Tuple:
      case Node::Dict:
      case Node::Set: reach = ofPart(reach); break;
      case Node::Formatted:
      case Node::Unary: reach = Reach::Nothing; break;
      default: break;
    }
    for (const ast::Expression* operand : node.operands) visit(*operand, site, reach);
  }

  void visitTarget(const ast::Expression& target, const Site& site) {
    if (target.kind == Node::Name) return;
    if (target.kind == Node::Tuple || target.kind == Node::Starred) {
      for (const ast::Expression* part : target.operands) visitTarget(*part, site);
    } else if (const auto module = target.kind == Node::Attribute ? moduleAt(target[0], site) : nullptr) {
      module->names[std::string(target.name)] = cause_;
    } else {
      for (const ast::Expression* operand : target.operands) visit(*operand, site, Reach::All);
    }
  }

  void visitCall(const ast::Expression& call, const Site& site, Reach result) {
    const ast::Expression& callee = call[0];
    const Object known = valueAt(callee, site);
    Reach ofArguments = Reach::All;
    if (const auto* function = valueAs<Function>(known)) {
      ofArguments = enter(*function, result);
    } else if (callee.kind == Node::Attribute && !moduleAt(callee[0], site)) {
      visit(callee[0], site, onlyReads(callee.name) ? ofItems(result) : Reach::All);
      if (valueAs<Native>(known) != nullptr || onlyReads(callee.name)) ofArguments = ofPart(result);
    } else {
      visit(callee, site, Reach::All);
      if (valueAs<Native>(known) != nullptr || known.is<frontend::Builtin>()) ofArguments = ofItems(result);
    }
    for (const ast::Expression* argument : std::span(call.operands).subspan(1)) visit(*argument, site, ofArguments);
  }

  void visitName(std::string_view name, const Site& site, Reach reach) {
    Scope* scope = site.scope.get();
    while (scope != nullptr && !scope->names.contains(name)) scope = scope->outer.get();
    if (scope == nullptr) return;
    if (const Object* value = std::get_if<Object>(scope->find(name))) return doubt(Object(*value), reach);
    const auto skipped = scope->skipped.find(name);
    if (skipped == scope->skipped.end() || reach == Reach::Nothing) return;
    const auto& [file, statement] = skipped->second;
    if (!seen_.insert(statement).second) return;
    std::shared_ptr<Scope> module = site.scope;
    while (module.get() != scope) module = module->outer;
    const bool defines = statement->kind == Kind::Define || statement->isClass;
    visit(*statement, defines ? inside({file, module}) : Site{file, module}, Reach::All);
  }

  /// A function that is named may be called.
  void doubt(const Object& value, Reach reach) {
    ++steps;
    if (const auto* function = valueAs<Function>(value)) enter(*function, reach);
    if (reach == Reach::Nothing || depth_ > kMaxDepth) return;
    if (Doubt* mark = doubtOf(value); mark != nullptr && reach == Reach::All) {
      if (*mark) return;
      interpreter_.program.doubt(*mark, cause_);
    }
    ++depth_;
    forEachPart(value, [&](const Object& part) { doubt(part, Reach::All); });
    --depth_;
  }

  Reach enter(const Function& function, Reach result) {
    return enter(function.parameters, function.definition, function.lambda, function.site, result);
  }

  /// Returns how much of its arguments the function may change.
  Reach enter(const std::vector<Parameter>& parameters, const Statement* definition, const ast::Expression* lambda,
              const Site& site, Reach result) {
    const void* code = definition != nullptr ? static_cast<const void*>(definition) : lambda;
    const auto [entry, isNew] = entered_.try_emplace({code, result}, Reach::All);
    if (!isNew) return entry->second;
    const Site inner = inside(site);
    const Probe argument;
    if (definition != nullptr) declareLocals(definition->body, inner);
    for (const Parameter& parameter : parameters) inner.scope->names[std::string(parameter.name)] = argument.value();
    definition != nullptr ? visit(definition->body, inner, result) : visit(*lambda, inner, result);
    const auto packs = [](const Parameter& parameter) {
      return parameter.kind == Parameter::Kind::Positionals || parameter.kind == Parameter::Kind::Keywords;
    };
    return entry->second = std::ranges::any_of(parameters, packs) ? ofPart(argument.reach()) : argument.reach();
  }

  void declareLocals(const Block& body, const Site& site) {
    for (const Statement& statement : body) {
      for (const std::string_view name : namesBoundBy(statement)) site.scope->names[std::string(name)] = Object();
    }
    forgetOuterNames(body, site);
  }

  void forgetOuterNames(const Block& block, const Site& site) {
    for (const Statement& statement : block) {
      if (statement.kind == Kind::Define) continue;
      forgetOuterNames(statement.body, site);
      forgetOuterNames(statement.otherwise, site);
      if (!statement.declaresOuterNames) continue;
      for (const std::string_view name : statement.bound) {
        site.scope->names.erase(std::string(name));
        visitName(name, site, Reach::All);
        Scope* scope = site.scope.get();
        while (scope->outer && !scope->names.contains(name)) scope = scope->outer.get();
        scope->names[std::string(name)] = cause_;
      }
    }
  }

  static Probe probeFor(const ast::Expression& target, const Site& site) {
    Probe probe;
    for (const std::string_view name : namesBoundBy({.kind = Kind::Assign, .targets = {&target}}))
      site.scope->names[std::string(name)] = probe.value();
    return probe;
  }

  /// Of a dotted name; None if it has no value, or is anything else.
  Object valueAt(const ast::Expression& node, const Site& site, int depth = 0) {
    const auto valueOf = [](const Binding& binding) {
      return std::holds_alternative<Object>(binding) ? std::get<Object>(binding) : Object();
    };
    if (node.kind == Node::Name) {
      const Binding* binding = site.scope->find(node.name);
      return binding != nullptr ? valueOf(*binding)
                                : interpreter_.builtinNamed(node.name, site.scope).value_or(Object());
    }
    const Object owner =
        node.kind == Node::Attribute && depth < kMostDots ? valueAt(node[0], site, depth + 1) : Object();
    const auto* module = valueAs<Namespace>(owner);
    if (module == nullptr) return {};
    if (const Binding* binding = module->scope ? module->scope->find(node.name) : nullptr) return valueOf(*binding);
    // Reading every submodule that some function names would take in all of a large package.
    if (module->scope && site.scope->outer) return interpreter_.program.loadedSubmodule(*module, node.name);
    try {
      return module->attribute(interpreter_, node.name).value_or(Object());
    } catch (const Error&) {
      return {};
    }
  }

  std::shared_ptr<Scope> moduleAt(const ast::Expression& node, const Site& site) {
    const Object value = valueAt(node, site);
    return valueAs<Namespace>(value) != nullptr ? valueAs<Namespace>(value)->scope : nullptr;
  }

  Interpreter& interpreter_;
  const Error& cause_;
  std::set<const Statement*> seen_;
  std::map<std::pair<const void*, Reach>, Reach> entered_;
  int depth_ = 0;
};

}  // namespace

int64_t doubtEffects(Interpreter& interpreter, const Statement& statement, const Site& site, const Error& cause) {
  Effects effects(interpreter, cause);
  effects.visit(statement, site, Reach::Nothing);
  return effects.steps;
}

}  // namespace tilework::script
