#include "measure/slice.h"

#include <utility>

#include "opt/optimize.h"

namespace tilework::measure {
namespace {

using namespace ir;

void slice(Function& fn, RegionId region, bool marksAccesses) {
  std::vector<OpId> kept;
  const auto mark = [&](uint32_t index, Values operands) {
    kept.push_back(fn.addOp({.code = kMarker, .operands = std::move(operands), .attrs = {index}}));
  };
  if (!marksAccesses) mark(region.index, {});
  for (const OpId id : fn[region].ops) {
    Op& op = fn[id];
    if (has(op.code, kControl)) {
      for (const RegionId inner : op.regions) slice(fn, inner, marksAccesses);
    } else if (has(op.code, kReads) || has(op.code, kWrites)) {
      if (marksAccesses) mark(id.index, {op.operands[0], op.operands[1]});
      if (op.code == Opcode::Store) continue;
      // As a plain load it goes unless its result is needed.
      op.code = Opcode::Load;
      op.operands.resize(3);
      op.attrs = {0, 0};
    } else if (op.code == Opcode::Assembly) {
      op.attrs = {1};
    } else if (!has(op.code, kPure)) {
      continue;
    }
    kept.push_back(id);
  }
  fn[region].ops = std::move(kept);
}

Function sliced(Function fn, bool marksAccesses) {
  slice(fn, Function::bodyId(), marksAccesses);
  opt::removeDeadCode(fn);
  return fn;
}

}  // namespace

Function controlOf(Function fn) { return sliced(std::move(fn), false); }

Function addressesOf(Function fn) { return sliced(std::move(fn), true); }

bool readsMemory(const Function& slice) {
  bool reads = false;
  walk(slice, Function::bodyId(), [&](OpId id) { reads |= slice[id].code == Opcode::Load; });
  return reads;
}

}  // namespace tilework::measure
