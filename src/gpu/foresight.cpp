#include "gpu/foresight.h"

#include <algorithm>

namespace tilework::gpu {

using namespace ir;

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
