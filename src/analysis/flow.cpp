#include "analysis/flow.h"

namespace tilework::analysis {

using namespace ir;

Flow::Flow(const Function& fn) : fn_(fn) {
  walk(fn, Function::bodyId(), [&](OpId id) {
    const Op& op = fn[id];
    if (!has(op.code, kControl)) return;
    for (size_t i = 0; i < op.results.size(); ++i) {
      merges_[op.results[i]] = {id, i};
      if (op.code == Opcode::If) continue;
      for (const RegionId region : op.regions) merges_[fn[region].args[op.code == Opcode::For ? i + 1 : i]] = {id, i};
    }
  });
}

Values Flow::sourcesOf(Merge merge) const {
  const Op& op = fn_[merge.op];
  const Value last = fn_[op.regions.back()].yields[merge.index];
  if (op.code == Opcode::If) return {fn_[op.regions[0]].yields[merge.index], last};
  return {op.operands[op.code == Opcode::For ? merge.index + 3 : merge.index], last};
}

}  // namespace tilework::analysis
