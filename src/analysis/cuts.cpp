#include "analysis/cuts.h"

#include <algorithm>
#include <utility>

namespace tilework::analysis {

using namespace ir;

namespace {

bool keepsFormulas(Opcode code) {
  return has(code, kElementwise) || code == Opcode::Iota || code == Opcode::Splat || code == Opcode::Broadcast ||
         code == Opcode::Reshape || code == Opcode::Transpose;
}

}  // namespace

Cuts::Cuts(const Function& fn, const Nesting& nesting, int strips) : fn_(&fn), nesting_(&nesting), strips_(strips) {
  const auto isSimple = [&](Value value) { return !fn.type(value).isTile() || isFormula(value); };
  for (const OpId id : nesting.ops()) {
    const Op& op = fn[id];
    if (keepsFormulas(op.code) && fn.type(op.result()).isTile() && std::ranges::all_of(op.operands, isSimple))
      formulas_[op.result()] = true;
  }
}

std::optional<int> Cuts::axisBeforeReshape(const Op& op, int axis) const {
  const Shape& from = fn_->shape(op.operands[0]);
  const Shape& to = fn_->shape(op.result());
  int64_t outer = elementCount({to.begin(), to.begin() + axis});
  for (int before = 0; before < std::ssize(from) && outer > 0; outer /= from[before++]) {
    if (outer == 1 && from[before] > 1) return before;
  }
  return std::nullopt;
}

std::optional<std::vector<int>> Cuts::operandAxes(const Op& op, int axis) const {
  const auto all = [&](int each) { return std::vector<int>(op.operands.size(), each); };
  if (axis == kWhole) return all(kWhole);
  switch (op.code) {
    case Opcode::Splat: return all(kWhole);
    case Opcode::Broadcast: return all(fn_->shape(op.operands[0])[axis] == 1 ? kWhole : axis);
    case Opcode::Transpose: return all(op.attr(axis));
    case Opcode::Reduce: return all(axis < op.attr(0) ? axis : axis + 1);
    case Opcode::Dot: return std::vector{axis == 0 ? 0 : kWhole, axis == 1 ? 1 : kWhole, axis};
    case Opcode::Reshape:
      if (const auto before = axisBeforeReshape(op, axis)) return all(*before);
      return std::nullopt;
    case Opcode::Join:
      if (axis == fn_->type(op.operands[0]).rank()) return std::nullopt;
      return all(axis);
    case Opcode::Gather:
    case Opcode::Scan:
      if (axis == op.attr(0)) return std::nullopt;
      return all(axis);
    case Opcode::Iota:
    case Opcode::Split:
    case Opcode::Load:
    case Opcode::Store: return all(axis);
    default: return has(op.code, kElementwise) ? std::optional(all(axis)) : std::nullopt;
  }
}

bool Cuts::demandOperands(const Op& op, int axis, std::vector<Demand>& pending) const {
  const auto axes = operandAxes(op, axis);
  for (size_t i = 0; axes && i < axes->size(); ++i) pending.emplace_back(op.operands[i], (*axes)[i]);
  return axes.has_value();
}

bool Cuts::follow(Demand demand, std::vector<Demand>& pending) const {
  const Value value = demand.first;
  const int axis = demand.second;
  const OpId definer = fn_->definerId(value);
  const OpId owner = definer ? definer : nesting_->parentOf(nesting_->regionOf(value));
  if (!owner) return true;
  const Op& op = (*fn_)[owner];
  if (!has(op.code, kControl)) {
    if (!definer) return true;  // The argument of a reduction's or a scan's region.
    for (const Value result : op.results) pending.emplace_back(result, axis);
    return demandOperands(op, axis, pending);
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    const auto isOwn = [&](RegionId region) {
      const Values& args = (*fn_)[region].args;
      return isLoop(op) && args[args.size() - op.results.size() + i] == value;
    };
    if (op.results[i] != value && std::ranges::none_of(op.regions, isOwn)) continue;
    for (const Value each : carriedValues(*fn_, op, i)) pending.emplace_back(each, axis);
  }
  return true;
}

bool Cuts::cut(OpId store, int axis) {
  std::vector<Demand> pending;
  // Whatever a scalar depends on is whole, even if it only steers a loop or a branch.
  for (const OpId id : nesting_->ops()) {
    for (const Value result : (*fn_)[id].results) {
      if (!fn_->type(result).isTile()) pending.emplace_back(result, kWhole);
    }
  }
  storeAxes_[store] = axis;
  if (!demandOperands((*fn_)[store], axis, pending)) return false;
  while (!pending.empty()) {
    const Demand demand = pending.back();
    pending.pop_back();
    const auto [value, along] = demand;
    if (!met_.insert(demand).second) continue;
    if (along != kWhole && fn_->shape(value)[along] % strips_ != 0) return false;
    if (!isFormula(value) && std::exchange(axes_[value], along)) return false;
    if (!follow(demand, pending)) return false;
  }
  return true;
}

}  // namespace tilework::analysis
