#include "gpu/multicast.h"

#include <algorithm>
#include <map>

#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

/// Waiting for a neighbour costs a few percent. That pays when the copy engine cannot keep up, as happens once every
/// row takes it two requests.
bool isBoundByRequests(const Schedule& schedule) {
  return schedule.options.hints.rowsStraddleLines && schedule.products.size() == 1 && schedule.products[0].isLarge();
}

bool isProgramLoop(const Op& op) { return op.code == Opcode::For && op.attr(0) == kProgramLoop; }

/// Whether every program runs the op equally often.
bool runsInStep(const Function& fn, const analysis::Nesting& nesting, OpId id) {
  Values controls;
  for (OpId outer = nesting.parentOf(id); outer && !isProgramLoop(fn[outer]); outer = nesting.parentOf(outer)) {
    std::ranges::copy(nesting.controlsOf(outer), std::back_inserter(controls));
  }
  return !nesting.dependsOn(controls,
                            [&](OpId input) { return isProgramLoop(fn[input]) || has(fn[input].code, kWrites); });
}

/// The access's scalars that differ between programs, if a block can compute them for its neighbour.
std::optional<Values> distinguishingScalars(const Function& fn, const analysis::Nesting& nesting,
                                            const TensorAccess& access) {
  const auto variesByProgram = [&](OpId id) { return isProgramLoop(fn[id]); };
  const auto isOpaque = [&](OpId id) {
    const Op& op = fn[id];
    return !isProgramLoop(op) && (!has(op.code, kPure) || fn.type(op.result()).isTile());
  };
  Values scalars = access.variables();
  std::erase_if(scalars, [&](Value scalar) { return !nesting.dependsOn({scalar}, variesByProgram); });
  return nesting.dependsOn(scalars, isOpaque) ? std::nullopt : std::optional(scalars);
}

}  // namespace

void planMulticast(Schedule& schedule, const analysis::Nesting& nesting, PipelinePlan& plan) {
  if (!schedule.mayPair) return;
  for (PipelinePlan::Batch& batch : plan.batches) {
    Ring& ring = schedule.rings[batch.ring];
    const auto isOutOfStep = [&](const PipelinePlan::Batch& other) {
      return other.ring == batch.ring && !runsInStep(schedule.fn, nesting, other.streams[0].load);
    };
    if (!ring.isInLoop || ring.threadsCopy || std::ranges::any_of(plan.batches, isOutOfStep)) continue;
    for (PipelinePlan::Stream& stream : batch.streams) {
      const auto scalars = stream.access ? distinguishingScalars(schedule.fn, nesting, *stream.access) : std::nullopt;
      if (!scalars || !schedule.chooses(Transformation::Multicast, isBoundByRequests(schedule))) continue;
      stream.sharedIfEqual = scalars;
      ring.isPaired = true;
      schedule.remark(schedule.fn[stream.load].location, "load multicast where neighbouring programs share the tile");
    }
  }
}

Value emitAgreement(Builder& b, const Op& programLoop, Value number, Value programs, const Values& scalars) {
  const Value oldNumber = b.fn[programLoop.regions[0]].args[0];
  const Value neighbour = b.withConstant(Opcode::Xor, number, 1);
  std::map<Value, Value> mine{{oldNumber, number}};
  std::map<Value, Value> theirs{{oldNumber, neighbour}};
  Value agrees = b.compare(Predicate::LtU, neighbour, programs);
  for (const Value scalar : scalars) {
    const Value own = opt::recompute(b, scalar, mine);
    agrees = b.apply(Opcode::And, {agrees, b.compare(Predicate::Eq, own, opt::recompute(b, scalar, theirs))});
  }
  return agrees;
}

}  // namespace tilework::gpu
