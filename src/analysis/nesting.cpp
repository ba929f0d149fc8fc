#include "analysis/nesting.h"

#include <algorithm>

namespace tilework::analysis {

using namespace ir;

bool feedsFactor(const Function& fn, const Nesting& nesting, OpId source) {
  Values factors;
  for (const OpId id : nesting.ops()) {
    if (fn[id].code == Opcode::Dot) factors.insert(factors.end(), {fn[id].operands[0], fn[id].operands[1]});
  }
  return nesting.dependsOn(std::move(factors), [&](OpId input) { return input == source; });
}

Values carriedValues(const Function& fn, const Op& op, size_t index) {
  Values values{op.results[index]};
  const size_t fromEnd = op.results.size() - index;
  const auto take = [&](const Values& list) { values.push_back(list[list.size() - fromEnd]); };
  if (isLoop(op)) take(op.operands);
  for (const RegionId region : op.regions) {
    if (isLoop(op)) take(fn[region].args);
    if (op.code != Opcode::While || region == op.regions.back()) take(fn[region].yields);
  }
  return values;
}

Nesting::Nesting(const Function& fn) : fn_(fn) { survey(Function::bodyId()); }

void Nesting::survey(RegionId region) {
  for (const Value argument : fn_[region].args) homes_[argument] = region;
  for (const OpId id : fn_[region].ops) {
    places_[id] = {static_cast<int>(ops_.size()), 0, region};
    ops_.push_back(id);
    for (const Value operand : fn_[id].operands) users_[operand].push_back(id);
    for (const Value result : fn_[id].results) homes_[result] = region;
    for (const RegionId inner : fn_[id].regions) {
      parents_[inner] = id;
      survey(inner);
      for (const Value yielded : fn_[inner].yields) {
        users_[yielded].push_back(id);
        yielded_[yielded] = true;
      }
    }
    places_[id].end = static_cast<int>(ops_.size()) - 1;
  }
}

OpId Nesting::ancestorIn(RegionId region, OpId op) const {
  while (op && regionOf(op) != region) op = parentOf(op);
  return op;
}

bool Nesting::isDefinedIn(OpId outer, Value value) const {
  const OpId holder = parentOf(regionOf(value));
  return holder && contains(outer, holder);
}

Values Nesting::controlsOf(OpId id) const {
  const Op& op = fn_[id];
  if (op.code == Opcode::While) return fn_[op.regions[0]].yields;
  if (op.code == Opcode::For) return {op.operands.begin(), op.operands.begin() + 3};
  return op.operands;
}

bool Nesting::dependsOn(Values values, const std::function<bool(OpId)>& test) const {
  Table<Value, bool> seen;
  const auto follow = [&](const Values& more) { values.insert(values.end(), more.begin(), more.end()); };
  while (!values.empty()) {
    const Value value = values.back();
    values.pop_back();
    if (seen.get(value)) continue;
    seen[value] = true;
    const OpId id = fn_.definerId(value) ? fn_.definerId(value) : parentOf(regionOf(value));
    if (!id) continue;
    if (test(id)) return true;
    const Op& op = fn_[id];
    follow(controlsOf(id));
    for (size_t i = 0; has(op.code, kControl) && i < op.results.size(); ++i) {
      const Values carried = carriedValues(fn_, op, i);
      if (std::find(carried.begin(), carried.end(), value) != carried.end()) follow(carried);
    }
  }
  return false;
}

}  // namespace tilework::analysis
