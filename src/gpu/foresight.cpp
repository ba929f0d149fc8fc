#include "gpu/foresight.h"

#include <algorithm>

namespace tilework::gpu {

using namespace ir;

namespace {

Value ascends(Builder& b, Value step) { return b.compare(Predicate::Gt, step, b.constant(b.fn.type(step), 0)); }

}  // namespace

Value hasFirstTrip(Builder& b, const Values& bounds) {
  const Value upwards = b.compare(Predicate::Lt, bounds[0], bounds[1]);
  const Value downwards = b.compare(Predicate::Gt, bounds[0], bounds[1]);
  return b.select(ascends(b, bounds[2]), upwards, downwards);
}

// Distances cannot wrap, as the next index might.
Value hasTripAfter(Builder& b, const Values& bounds, Value index) {
  const Value upwards = b.compare(Predicate::GtU, b.sub(bounds[1], index), bounds[2]);
  const Value stride = b.sub(b.constant(b.fn.type(index), 0), bounds[2]);
  const Value downwards = b.compare(Predicate::GtU, b.sub(index, bounds[1]), stride);
  return b.select(ascends(b, bounds[2]), upwards, downwards);
}

bool Foresight::foresees(Value value) {
  // What was assumed of a value in a cycle holds only for one question.
  known_.clear();
  return follows(value);
}

bool Foresight::follows(Value value) {
  if (!nesting_.isDefinedIn(loop_, value)) return true;
  const auto [entry, isNew] = known_.try_emplace(value, true);
  if (!isNew) return entry->second;
  const Region& body = fn_[fn_[loop_].regions[0]];
  if (const Op* op = fn_.definer(value)) {
    const bool isPlain = has(op->code, kPure) && op->regions.empty() && op->results.size() == 1 && op->text.empty();
    const bool isRepeated = op->code == Opcode::Load && mayRepeat_ && mayRepeat_(fn_.definerId(value));
    return entry->second = ((isPlain && op->code != Opcode::Dot) || isRepeated) &&
                           std::ranges::all_of(op->operands, [&](Value input) { return follows(input); });
  }
  const auto index = std::ranges::find(body.args, value) - body.args.begin();
  return entry->second = index == 0 || follows(body.yields[index - 1]);
}

}  // namespace tilework::gpu
