#include "analysis/discards.h"

#include <algorithm>
#include <set>

namespace tilework::analysis {

using namespace ir;

namespace {

/// Follows the axis along which elements may be arbitrary, from value to value.
class Discards {
 public:
  Discards(const Function& fn, const Nesting& nesting, Views& views, const Bound& bound)
      : fn_(fn), nesting_(nesting), views_(views), bound_(bound) {}

  bool follow(Value value, int axis) {
    if (!seen_.emplace(value, axis).second) return true;
    return std::ranges::all_of(nesting_.usersOf(value), [&](OpId user) { return followUse(user, value, axis); });
  }

 private:
  bool followUse(OpId id, Value value, int axis) {
    const Op& op = fn_[id];
    if (has(op.code, kElementwise)) return follow(op.result(), axis);
    if (has(op.code, kControl)) return followCarried(id, value, axis);
    if (const auto axes = views_.axesThrough(op)) return (*axes)[axis] >= 0 && follow(op.result(), (*axes)[axis]);
    if (op.code == Opcode::Dot) {
      const bool isSummedOver = (op.operands[0] == value && axis == 1) || (op.operands[1] == value && axis == 0);
      return !isSummedOver && follow(op.result(), axis);
    }
    if (op.code == Opcode::Reduce && op.attr(0) != axis) {
      return std::ranges::all_of(op.results,
                                 [&](Value result) { return follow(result, axis > op.attr(0) ? axis - 1 : axis); });
    }
    if (op.code != Opcode::Store || op.operands[0] == value || op.operands[1] == value) return false;
    const auto box = views_.boxOf(op.operands[1]);
    return box && std::ranges::count(box->bounds, Bound{axis, bound_.isUpper, bound_.limit}) > 0;
  }

  bool followCarried(OpId id, Value value, int axis) {
    // Another trip could have another limit.
    for (const auto& term : bound_.limit.terms()) {
      if (std::ranges::any_of(term.first, [&](Value variable) { return nesting_.isDefinedIn(id, variable); }))
        return false;
    }
    const Op& op = fn_[id];
    for (size_t i = 0; i < op.results.size(); ++i) {
      const Values carried = carriedValues(fn_, op, i);
      if (std::ranges::count(carried, value) == 0) continue;
      const auto receives = [&](Value other) {
        return other == op.results[i] || (!fn_.definerId(other) && nesting_.isDefinedIn(id, other));
      };
      if (!std::ranges::all_of(carried, [&](Value other) { return !receives(other) || follow(other, axis); }))
        return false;
    }
    return true;
  }

  const Function& fn_;
  const Nesting& nesting_;
  Views& views_;
  const Bound& bound_;
  std::set<std::pair<Value, int>> seen_;
};

}  // namespace

bool isDiscardedOutside(const Function& fn, const Nesting& nesting, Views& views, Value tile, const Bound& bound) {
  return Discards(fn, nesting, views, bound).follow(tile, bound.axis);
}

}  // namespace tilework::analysis
