// Builds tile IR from a host program that runs once through each loop and both ways through each branch.
//
// The program's tiles are variables. The first time that a loop's body touches one from outside, the loop starts to
// carry it; a branch notes its value, to merge the two sides at the end.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "frontend/object.h"
#include "ir/builder.h"

namespace tilework::trace {

using frontend::Object;

class Tracer {
 public:
  using Variable = uint32_t;

  explicit Tracer(ir::Builder& builder) : b_(builder) {}

  Variable declare(Object value);
  /// Throws if it has no value here.
  const Object& read(Variable variable);
  /// The copy of a variable that has no value has none either.
  Variable copy(Variable from);
  void assign(Variable to, Variable from);
  /// The host's variable is gone. Never throws; a loop that carries it is refused at its end.
  void release(Variable variable);
  size_t variableCount() const { return variables_.size(); }

  // Each `begin` gives the variable by which the later steps name it. That of a `for` is its counter.
  Variable beginFor(const frontend::Range& range, lang::DType counter);
  Variable beginWhile();
  void testWhile(Variable name, const Object& condition);
  Variable beginIf(const Object& condition);
  void beginElse(Variable name);
  void end(Variable name);
  void returnIf(const Object& condition);

  /// Runs code whose ops go into a region that someone else has made, such as a reduction's.
  void withinFunction(const std::function<void()>& body);
  /// Checks that all that was begun has ended.
  void finish() const;

 private:
  struct Slot {
    Object value;
    int notedIn = 0;  ///< The innermost scope that has declared or noted it.
  };
  struct Noted {
    Variable variable = 0;
    Object before;
    Object inside;  ///< What a loop's body starts with, or what a branch's first side ends with.
    int outerScope = 0;
  };
  struct Scope {
    enum class Kind : uint8_t { Kernel, For, While, If, Function };

    Kind kind = Kind::Kernel;
    int id = 0;
    Variable name = 0;
    ir::Location location;
    ir::RegionId outer;
    std::vector<ir::RegionId> regions;
    size_t side = 0;  ///< The region that is being filled.
    ir::Values operands;
    ir::Attributes attrs;
    std::vector<Noted> noted;
    bool hasLostNoted = false;
  };

  Scope& begin(Scope::Kind kind, int regions);
  Scope& innermost(Variable name);
  Slot& touch(Variable variable);
  void carry(Scope& loop, Noted& noted);
  ir::Value conditionOf(const Object& condition);
  void endLoop(Scope& loop);
  void endBranch(Scope& branch);
  [[noreturn]] void refuse(const Scope& scope, const char* code, const std::string& message) const;
  [[noreturn]] void refuseChange(const Scope& scope, const char* code, const Object& first, const Object& second) const;

  ir::Builder& b_;
  std::vector<Slot> variables_;
  std::vector<Scope> scopes_{1};
  int scopeCount_ = 1;
};

}  // namespace tilework::trace
