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

/// The access's scalars that differ between programs, if a block can compute them for its neighbour.
std::optional<Values> distinguishingScalars(const Function& fn, const analysis::Nesting& nesting,
                                            const TensorAccess& access) {
  const auto isProgramLoop = [&](OpId id) { return fn[id].code == Opcode::For && fn[id].attr(0) == kProgramLoop; };
  const auto isOpaque = [&](OpId id) {
    const Op& op = fn[id];
    return !isProgramLoop(id) && (!has(op.code, kPure) || fn.type(op.result()).isTile());
  };
  Values scalars = access.variables();
  std::erase_if(scalars, [&](Value scalar) { return !nesting.dependsOn({scalar}, isProgramLoop); });
  return nesting.dependsOn(scalars, isOpaque) ? std::nullopt : std::optional(scalars);
}

}  // namespace

void planMulticast(Schedule& schedule, const analysis::Nesting& nesting, PipelinePlan& plan) {
  if (!schedule.mayPair) return;
  for (PipelinePlan::Batch& batch : plan.batches) {
    Ring& ring = schedule.rings[batch.ring];
    if (!ring.isInLoop || ring.threadsCopy) continue;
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
