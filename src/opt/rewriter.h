// The base of passes that rebuild a function op by op, through a Simplifier. Old ops and values stay readable, so
// analyses of the old code hold while the new code is built.
#pragma once

#include <map>

#include "analysis/nesting.h"
#include "opt/simplifier.h"

namespace tilework::opt {

class Rewriter {
 public:
  explicit Rewriter(ir::Function& function) : fn(function), b(function) {}
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  /// Replaces the function's body.
  void run();

 protected:
  /// Builds what replaces one op and binds its results. The default copies it.
  virtual void rewrite(ir::OpId id) { copy(id); }
  /// Builds the new body from the old one, which has been moved to `old`.
  virtual void rewriteBody(ir::RegionId old) { rewriteRegion(old, {}); }
  /// Runs after the ops of an old region have been rewritten, and before its yields are looked up.
  virtual void finishRegion(ir::RegionId /*old*/) {}

  /// Copies an op, with `rewrite` called for the ops in its regions.
  void copy(ir::OpId id);
  /// Rewrites a region's ops in place of the builder, with `args` for its arguments. Returns the new yields.
  ir::Values rewriteRegion(ir::RegionId region, const ir::Values& args);

  /// Builds anew the pure ops within `loop` that give `old`, from the replacements in `known`, which grows.
  ir::Value recomputeInside(const analysis::Nesting& nesting, ir::OpId loop, ir::Value old,
                            std::map<ir::Value, ir::Value>& known);

  /// The new value for an old one.
  ir::Value current(ir::Value old) const;
  ir::Values current(const ir::Values& old) const;
  void bind(ir::Value old, ir::Value replacement) { replacements_[old] = replacement; }
  void bind(const ir::Values& old, const ir::Values& replacements);

  ir::Function& fn;
  Simplifier b;

 private:
  bool foldControl(const ir::Op& op, const ir::Values& operands);
  bool foldSingleTrip(const ir::Op& loop, const ir::Values& operands);

  ir::Table<ir::Value, ir::Value> replacements_;
};

/// Builds a value of pure ops anew, from the replacements in `known`, which grows.
ir::Value recompute(ir::Builder& builder, ir::Value old, std::map<ir::Value, ir::Value>& known);

/// How many operands and yields read each value.
ir::Table<ir::Value, int> countUses(const ir::Function& fn);

}  // namespace tilework::opt
