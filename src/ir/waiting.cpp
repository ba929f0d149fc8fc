#include "ir/waiting.h"

#include <algorithm>
#include <set>

namespace tilework::ir {
namespace {

/// What a loop's condition, writes and assertions are computed from.
class Slice {
 public:
  Slice(const Function& fn, const Op& loop) : fn_(fn) {
    size_t known = 0;
    do {
      known = needed_.size();
      need(fn[loop.regions[0]].yields[0]);
      visitControl(loop);
    } while (needed_.size() != known);
  }

  bool has(Value value) const { return needed_.contains(value); }

 private:
  void need(Value value) { needed_.insert(value); }

  /// Each of these two returns whether the op matters.
  bool visit(OpId id) {
    const Op& op = fn_[id];
    if (ir::has(op.code, kControl)) return visitControl(op);
    const bool isThreadStore = op.code == Opcode::Machine && op.results.empty();
    const bool matters = ir::has(op.code, kWrites) || isThreadStore || op.code == Opcode::Assert ||
                         std::ranges::any_of(op.results, [&](Value result) { return has(result); });
    if (matters) forEachUse(fn_, id, [&](Value used) { need(used); });
    return matters;
  }

  bool visitControl(const Op& op) {
    bool matters = false;
    for (size_t i = 0; i < op.results.size(); ++i) {
      const auto isNeededInside = [&](RegionId region) { return has(carried(op, fn_[region].args, i)); };
      if (!has(op.results[i]) && (op.code == Opcode::If || std::ranges::none_of(op.regions, isNeededInside))) continue;
      matters = true;
      needResult(op, i);
    }
    for (const RegionId region : op.regions) {
      const std::vector<OpId>& ops = fn_[region].ops;
      for (auto id = ops.rbegin(); id != ops.rend(); ++id) matters |= visit(*id);
    }
    if (!matters) return false;
    if (op.code == Opcode::While) need(fn_[op.regions[0]].yields[0]);
    const size_t controls = op.code == Opcode::For ? 3 : op.code == Opcode::If ? 1 : 0;
    for (size_t i = 0; i < controls; ++i) need(op.operands[i]);
    return true;
  }

  /// The one among a loop's operands, or a region's arguments or yields, that stands for a result.
  static Value carried(const Op& op, const Values& values, size_t result) {
    return values[values.size() - op.results.size() + result];
  }

  void needResult(const Op& op, size_t result) {
    need(op.results[result]);
    need(carried(op, fn_[op.regions.back()].yields, result));
    need(carried(op, op.code == Opcode::If ? fn_[op.regions[0]].yields : op.operands, result));
  }

  const Function& fn_;
  std::set<Value> needed_;
};

}  // namespace

bool pollsMemory(const Function& fn, const Op& op) {
  if (op.code != Opcode::While) return false;
  bool polls = false;
  for (const RegionId region : op.regions) {
    walk(fn, region, [&](OpId id) {
      const Op& inner = fn[id];
      polls |= has(inner.code, kReads) && (inner.code != Opcode::Load || inner.attr(0) != 0);
    });
  }
  return polls;
}

std::vector<bool> steeringValues(const Function& fn, const Op& loop) {
  const Slice slice(fn, loop);
  std::vector<bool> steers;
  for (const Value result : loop.results) steers.push_back(slice.has(result));
  return steers;
}

}  // namespace tilework::ir
