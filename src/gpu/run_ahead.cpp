#include "gpu/run_ahead.h"

#include <algorithm>

#include "gpu/schedule.h"

namespace tilework::gpu {

using namespace ir;

const char* RunAhead::obstacleTo(OpId load) const {
  if (!isFreeOfOrder(load)) return "it must follow a store or an atomic";
  if (!canCompute(controlsAround(load))) return "a `break` or a test on computed values decides if it runs";
  return canCompute(fn_[load].operands) ? nullptr : "it depends on a product, a reduction or written memory";
}

Values RunAhead::inputsOf(OpId load) const {
  Values inputs = fn_[load].operands;
  std::ranges::copy(controlsAround(load), std::back_inserter(inputs));
  return inputs;
}

OpId RunAhead::loopAround(OpId id) const {
  for (id = nesting_.parentOf(id); id; id = nesting_.parentOf(id)) {
    if (analysis::isLoop(fn_[id]) && (fn_[id].code != Opcode::For || fn_[id].attr(0) != kProgramLoop)) return id;
  }
  return {};
}

bool RunAhead::isFreeOfOrder(OpId load) const {
  int horizon = nesting_.position(load);
  for (OpId loop = loopAround(load); loop; loop = loopAround(loop)) horizon = nesting_.end(loop);
  return std::none_of(nesting_.ops().begin(), nesting_.ops().begin() + horizon + 1, [&](OpId id) {
    const Op& op = fn_[id];
    return analysis::synchronises(op) ||
           (has(op.code, kWrites) && aliases_.mayOverlap(op.operands[0], fn_[load].operands[0]));
  });
}

Values RunAhead::controlsAround(OpId load) const {
  Values controls;
  for (OpId outer = nesting_.parentOf(load); outer; outer = nesting_.parentOf(outer)) {
    for (const Value control : nesting_.controlsOf(outer)) controls.push_back(control);
  }
  return controls;
}

bool RunAhead::canCompute(const Values& values) const {
  return !nesting_.dependsOn(values, [&](OpId id) {
    const Op& op = fn_[id];
    if (op.code == Opcode::Load) return !isFreeOfOrder(id) || aliases_.mayBeWritten(op.operands[0]);
    return !has(op.code, kControl) && (!has(op.code, kPure) || !op.regions.empty() || op.code == Opcode::Dot);
  });
}

}  // namespace tilework::gpu
