// Finds how to cut a function's tiles into equal strips, so that each strip of every store needs only the same strip of
// the tiles that are cut.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "analysis/nesting.h"

namespace tilework::analysis {

class Cuts {
 public:
  /// In place of an axis, for a value that every strip needs all of.
  static constexpr int kWhole = -1;

  /// Nothing is cut yet. `strips` is a power of two.
  Cuts(const ir::Function& fn, const Nesting& nesting, int strips);

  /// Cuts a store, and all that it depends on. After false, this object is of no use.
  bool cut(ir::OpId store, int axis);

  int strips() const { return strips_; }
  /// Whether the tile follows from scalars and positions alone. Each of its users can then cut it in another way.
  bool isFormula(ir::Value value) const { return formulas_.get(value); }
  /// Of a value that is no formula.
  int axisOf(ir::Value value) const { return axes_.get(value).value_or(kWhole); }
  int axisOf(ir::OpId store) const { return storeAxes_.get(store); }
  /// What an op without carried values needs of each operand. None if it mixes elements of different strips.
  std::optional<std::vector<int>> operandAxes(const ir::Op& op, int axis) const;

 private:
  using Demand = std::pair<ir::Value, int>;

  std::optional<int> axisBeforeReshape(const ir::Op& op, int axis) const;
  bool demandOperands(const ir::Op& op, int axis, std::vector<Demand>& pending) const;
  bool follow(Demand demand, std::vector<Demand>& pending) const;

  const ir::Function* fn_;
  const Nesting* nesting_;
  int strips_;
  ir::Table<ir::Value, bool> formulas_;
  ir::Table<ir::Value, std::optional<int>> axes_;
  ir::Table<ir::OpId, int> storeAxes_;
  std::set<Demand> met_;
};

}  // namespace tilework::analysis
