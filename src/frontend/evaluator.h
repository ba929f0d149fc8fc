// Runs a function's syntax tree at compile time. Constants fold, calls are inlined, and what is left becomes IR.
//
// expressions.cpp, statements.cpp, control_flow.cpp, loops.cpp, closures.cpp, vocabulary.cpp and probes.cpp each define
// one group of its members.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <utility>

#include "frontend/ast.h"
#include "frontend/context.h"
#include "frontend/junction.h"
#include "support/error.h"

namespace tilework::frontend {

class Evaluator final : public Context {
 public:
  using Context::Context;

  /// Takes one argument for each parameter.
  void runKernel(const Definition& kernel, Objects arguments);
  Object call(const Object& callee, Arguments arguments) override;

 private:
  struct Frame {
    const Definition& definition;
    Flow flow;
    Object captured;  ///< For a closure, a named tuple.
    int serial = 0;   ///< Numbers the frames that have made closures.

    const ast::Function& syntax() const { return *definition.syntax; }
    /// Ops and errors in the prelude are attributed to the user's call.
    bool isUsers() const { return definition.origin != nullptr; }
  };

  /// Makes a frame the current one while it lives.
  struct Entering {
    Entering(Frame*& current, Frame& frame) : current(current), caller(std::exchange(current, &frame)) {}
    Entering(const Entering&) = delete;
    Entering& operator=(const Entering&) = delete;
    ~Entering() { current = caller; }

    Frame*& current;
    Frame* caller;
  };

  /// Bounds a count of nested things while it lives, and with it the depth of our own stack.
  class Nesting {
   public:
    Nesting(int& depth, int limit);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  using Statements = std::span<const ast::Statement* const>;

  Object evaluate(const ast::Expression& expression);
  Object evaluateHere(const ast::Expression& expression);
  Object evaluateTileIndex(const ast::Expression& index, int rank);
  Object lookUp(const ast::Expression& name);
  Object evaluateBinary(const ast::Expression& expression, const Object& left, const Object& right);
  Object evaluateLogical(const ast::Expression& expression);
  Object evaluateCall(const ast::Expression& expression, Object& callee);
  /// False, having done nothing, unless the callee is `print` or `breakpoint`.
  bool evaluateProbe(const ast::Expression& expression, const Object& callee);
  Object evaluateComprehension(const ast::Expression& expression);
  Object evaluateField(const ast::Expression& expression);
  std::string evaluateFormat(const ast::Expression& field);
  void appendItems(const ast::Expression& expression, Objects& items);
  Object inlineCall(const Definition& function, Arguments arguments, const Object& callee);
  Object run(const Definition& function, Objects arguments, Object captured = {});
  /// Makes `place` the source of new ops.
  void moveTo(const ast::Place& place);
  void locate(Error& error, const ast::Place& place) const;
  void countSteps(int64_t count = 1);
  /// For work that visits all of an object.
  void countSize(const Object& object);

  bool hasVocabulary() const { return frame_->definition.vocabulary != nullptr; }
  Object consult(std::string_view member, Objects arguments);
  // These four ask the vocabulary, if there is one and it has a say.
  Object operateOn(ast::Operator op, const Object& operand);
  Object operateOn(ast::Operator op, const Object& left, const Object& right);
  Object attributeOf(const Object& object, std::string_view name);
  Object itemOf(const Object& object, const Object& index);
  Object callInVocabulary(const Object& callee, Arguments arguments);
  Object quoteCall(const ast::Expression& expression, const Object& callee);
  Object formatInVocabulary(const ast::Expression& expression);
  /// The operands of an `and` or `or` from `first` on. `shared` is the middle of a chain of comparisons.
  Object evaluateLazily(const ast::Expression& logical, size_t first = 0, const Object& shared = {});

  Object makeClosure(const ast::Expression& expression);
  /// The current values of what a nested function may mention, but its `earlier` ones of what is settled.
  Object capture(const Definition& function, const Object& earlier);
  /// With each closure of this frame's in it brought up to date, for the last time as to the variables that are
  /// `ending`.
  Object recaptured(const Object& object, const ast::Slots& ending = {});
  /// The value of a variable of this function, or of one around it.
  std::optional<Object> localNamed(int slot);

  void execute(Statements block);
  void execute(const ast::Statement& statement);
  void executeHere(const ast::Statement& statement);
  void assign(const ast::Expression& target, const Object& value);
  /// As `=` does it, which makes run-time values of numbers.
  void assignValue(const ast::Expression& target, const Object& value);
  /// What each part of a tuple of targets gets.
  Objects unpack(const ast::Expression& target, const Object& value);
  void applyHint(const Object& hinted);
  void executeReturn(const ast::Statement& statement);
  void executeExpression(const ast::Expression& expression);
  void executeAssert(const ast::Statement& statement);

  lang::Tile conditionOf(const Object& object);
  Branch makeBranch(const Flow& start, const std::function<void()>& fill);
  void branch(const lang::Tile& condition, const ast::Slots& assigned, const std::function<void()>& whenTrue,
              const std::function<void()>& whenFalse);
  /// Runs `resume` on the paths that have not left.
  void unlessLeft(const ast::Slots& assigned, const std::function<void()>& resume);
  void executeUnlessLeft(Statements rest);
  void executeIf(const ast::Statement& statement);
  Object evaluateConditional(const ast::Expression& expression);
  /// The value of `expression`, which evaluates only one of two sides, as a run-time `test` says.
  Object choose(const ast::Expression& expression, const Object& test, const std::function<Object()>& whenTrue,
                const std::function<Object()>& whenFalse);

  /// What a run-time loop's body takes before its variables, and how its last trip ended.
  struct Trip {
    std::vector<ir::Type> counterTypes;
    std::function<void(const ir::Values&)> begin;
    Object jump;
    Object result;
  };
  void executeFor(const ast::Statement& statement);
  void executeUnrolled(const ast::Statement& statement, const Objects& items);
  void executeCountedLoop(const ast::Statement& statement, const Range& range);
  void executeWhile(const ast::Statement& statement);
  ir::RegionId makeLoopBody(const ast::Statement& loop, Carried& carried, Trip& trip);
  /// `counter` has the initial values of what precedes the variables. `test` and `advance` take their current ones.
  void makeWhile(const ast::Statement& loop, Trip trip, const ir::Values& counter,
                 const std::function<ir::Value(const ir::Values&)>& test,
                 const std::function<ir::Value(ir::Builder&, ir::Value)>& advance = {});
  /// The Jump with which the flow has left, where Continue also stands for not having left.
  Object jumpTaken();
  /// Has the flow go on unless that Jump is at least `least`.
  void leaveIf(const Object& jump, Jump least);
  void finishLoop(const ast::Statement& loop, const Object& jump);

  Frame* frame_ = nullptr;
  int depth_ = 0;
  int regionDepth_ = 0;
  int callDepth_ = 0;
  int64_t steps_ = 0;
  std::unordered_map<const ast::Place*, ir::Location> locations_;
  std::unordered_map<const ast::Expression*, std::shared_ptr<const ast::Function>> nestedFunctions_;
  std::vector<const ast::Function*> capturing_;
  int framesWithClosures_ = 0;
};

}  // namespace tilework::frontend
