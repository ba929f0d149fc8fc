// Runs the part of Python that kernel files use around their kernels: constants, lists of configs, small functions.
//
// It is the front end's Host for such a file. interpreter.cpp, statements.cpp and builtins.cpp each define one group
// of its members.
#pragma once

#include <mutex>

#include "frontend/evaluator.h"
#include "frontend/host.h"
#include "script/values.h"

namespace tilework::script {

class Program;

/// Holds its program's lock, so it should live for one translation or one call.
class Interpreter final : public frontend::Host {
 public:
  explicit Interpreter(Program& program);

  Program& program;

  /// Runs a file's top level. A statement that fails leaves its error in the names that it would have set, and calls
  /// whose results are not kept are skipped. What either could have changed becomes unknown (skipping.h).
  void runModule(const Site& site);
  Object run(const Function& function, const Arguments& arguments);
  Object evaluate(const ast::Expression& expression, const Site& site);
  /// Calls anything that can be called.
  Object invoke(const Object& callee, Arguments arguments);
  Objects itemsOf(const Object& sequence);
  bool isTrue(const Object& object);
  std::optional<Object> builtinNamed(std::string_view name, const std::shared_ptr<Scope>& scope);
  void countSteps(int64_t count = 1);

  std::optional<Object> lookUp(const frontend::Definition& function, std::string_view name) override;
  std::optional<Object> defaultOf(const frontend::Definition& function, std::string_view parameter) override;
  std::optional<Object> attribute(const Object& object, std::string_view name) override;
  Object call(const Object& callee, const Arguments& arguments) override;
  Object operate(ast::Operator op, const Objects& operands) override;
  Object item(const Object& object, const Object& index) override;
  Object callPython(std::string_view name, const Arguments& arguments) override;
  void warn(const std::string& message, const SourceSpan& span) override;

 private:
  enum class Exit : uint8_t { None, Break, Continue, Return };
  class Nesting;

  Object evaluateHere(const ast::Expression& expression, const Site& site);
  Object evaluateName(std::string_view name, const std::shared_ptr<Scope>& scope);
  Object evaluateCall(const ast::Expression& expression, const Site& site);
  void appendItems(const ast::Expression& expression, const Site& site, Objects& items);
  void comprehend(const ast::Expression& expression, const Site& site, const Site& inner, Objects& items);
  Object makeFunction(Function function);

  Exit execute(const Block& block, const Site& site);
  Exit execute(const Statement& statement, const Site& site);
  Exit executeHere(const Statement& statement, const Site& site);
  Exit attempt(const Statement& statement, const Site& site);
  Exit executeLoop(const Statement& loop, const Site& site);
  void executeExpression(const Statement& statement, const Site& site);
  void augment(const Statement& statement, const Site& site);
  void skip(const Statement& statement, const Site& site, const Error& cause);
  void define(const Statement& statement, const Site& site);
  void import(const Import& import, const Site& site, const ast::Place& place);
  void assign(const ast::Expression& target, const Object& value, const Site& site);
  void changeList(const ast::Expression& container, const Object& old, Objects items, const Site& site);
  void replaceList(const Object& old, const Object& changed, const Site& site, const ast::Place& place);

  const std::lock_guard<std::recursive_mutex> lock_;
  // Outside a translation, the front end's operators and builtins get an evaluator that has no kernel.
  ir::Function scratch_;
  ir::Builder builder_{scratch_};
  const frontend::Options options_;
  frontend::Evaluator evaluator_{builder_, *this, options_};

  Object returned_;
  std::optional<Error> latestSkip_;
  Objects passed_;  ///< The arguments of the innermost call.
  int64_t steps_ = 0;
  int depth_ = 0;
};

/// Bounds the depth of our own stack.
class Interpreter::Nesting {
 public:
  explicit Nesting(Interpreter& interpreter);
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace tilework::script
