#include "gpu/sink.h"

#include <algorithm>
#include <map>

namespace tilework::gpu {

using namespace ir;

namespace {

class Sinker {
 public:
  explicit Sinker(Function& fn) : fn_(fn) {}

  void visit(RegionId region) {
    std::vector<OpId>& ops = fn_[region].ops;
    for (const OpId id : ops) {
      for (const RegionId inner : fn_[id].regions) visit(inner);
    }
    for (auto begin = ops.begin(); begin != ops.end();) {
      const auto end = std::find_if(begin, ops.end(), [&](OpId id) { return mobilityOf(id) == Mobility::Fixed; });
      if (std::any_of(begin, end, [&](OpId id) { return mobilityOf(id) == Mobility::Passable; })) {
        std::ranges::copy(reordered({begin, end}), begin);
      }
      begin = end == ops.end() ? end : end + 1;
    }
  }

 private:
  Mobility mobilityOf(OpId id) const {
    const Op& op = fn_[id];
    if (op.code == Opcode::Machine) return op.attr<Mobility>(1);
    return has(op.code, kPure) ? Mobility::Sinkable : Mobility::Fixed;
  }

  std::vector<OpId> reordered(const std::vector<OpId>& run) {
    std::vector<OpId> order;
    for (const OpId id : run) isWaiting_[id] = true;
    for (const OpId id : run) {
      if (mobilityOf(id) == Mobility::Passable) place(id, order);
    }
    for (const OpId id : run) place(id, order);
    return order;
  }

  void place(OpId root, std::vector<OpId>& order) {
    for (std::vector<OpId> path{root}; isWaiting_.get(root);) {
      const Values& operands = fn_[path.back()].operands;
      const auto needed =
          std::ranges::find_if(operands, [&](Value operand) { return isWaiting_.get(fn_.definerId(operand)); });
      if (needed != operands.end()) {
        path.push_back(fn_.definerId(*needed));
        continue;
      }
      isWaiting_[path.back()] = false;
      order.push_back(path.back());
      path.pop_back();
    }
  }

  Function& fn_;
  Table<OpId, bool> isWaiting_;
};

void sinkIntoBranchesOf(Function& fn, RegionId region) {
  if (std::ranges::none_of(fn[region].ops, [&](OpId id) { return fn[id].code == Opcode::If; })) return;
  Table<Value, RegionId> neededIn;
  const auto need = [&](Value value, RegionId where) {
    neededIn[value] = !neededIn[value] || neededIn[value] == where ? where : region;
  };
  for (const Value value : fn[region].yields) need(value, region);
  std::map<RegionId, std::vector<OpId>> moved;
  std::vector<OpId>& ops = fn[region].ops;
  for (auto id = ops.rbegin(); id != ops.rend(); ++id) {
    const Op& op = fn[*id];
    // Not `compute`, which may need all lanes.
    const RegionId home = has(op.code, kElementwise) && neededIn[op.result()] ? neededIn[op.result()] : region;
    moved[home].push_back(*id);
    for (const Value operand : op.operands) need(operand, home);
    for (const RegionId inner : op.regions) {
      const auto needThere = [&](Value value) { need(value, op.code == Opcode::If ? inner : region); };
      std::ranges::for_each(fn[inner].yields, needThere);
      for (const OpId user : fn[inner].ops) forEachUse(fn, user, needThere);
    }
  }
  ops.clear();
  for (const auto& [home, sunk] : moved) fn[home].ops.insert(fn[home].ops.begin(), sunk.rbegin(), sunk.rend());
}

}  // namespace

void sinkIntoBranches(Function& threads) {
  for (std::vector<RegionId> pending{Function::bodyId()}; !pending.empty();) {
    const RegionId region = pending.back();
    pending.pop_back();
    sinkIntoBranchesOf(threads, region);
    for (const OpId id : threads[region].ops) std::ranges::copy(threads[id].regions, std::back_inserter(pending));
  }
}

void sinkIntoStores(Function& threads) { Sinker(threads).visit(Function::bodyId()); }

}  // namespace tilework::gpu
