#include "gpu/launch_divisors.h"

#include <algorithm>

#include "opt/division.h"
#include "support/format.h"

namespace tilework::gpu {

using namespace ir;

int LaunchDivisors::add(const LaunchStep& step) {
  const auto same = std::ranges::find(steps, step);
  if (same != steps.end()) return static_cast<int>(same - steps.begin());
  steps.push_back(step);
  return static_cast<int>(steps.size()) - 1;
}

std::optional<int> LaunchDivisors::stepFor(const Function& fn, Value value, size_t depth) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  const Op* op = fn.definer(value);
  const auto parameter = fn.parameterIndex(value);
  const bool isKnown =
      parameter ||
      (op != nullptr && (has(op->code, kElementwise) || op->code == Opcode::Const || op->code == Opcode::NumPrograms));
  // Floats may round differently on the host.
  if (!isKnown || !isInt(fn.element(value)) || steps.size() + depth + 2 > kMostLaunchSteps)
    return known_[value] = std::nullopt;
  if (parameter) return known_[value] = add({Opcode::Hint, fn.element(value), {}, *parameter});

  LaunchStep step{op->code, fn.element(value), {}, op->attrs.empty() ? 0 : op->attrs[0]};
  for (size_t i = 0; i < op->operands.size(); ++i) {
    const auto input = stepFor(fn, op->operands[i], depth + 1);
    if (!input) return known_[value] = std::nullopt;
    step.inputs[i] = *input;
    step.operandType = fn.element(op->operands[i]);
  }
  return known_[value] = add(step);
}

Value LaunchDivisors::divide(opt::Simplifier& b, Opcode code, const Values& operands) {
  const Scalar type = b.fn.element(operands[1]);
  const size_t stepsBefore = steps.size();
  std::optional<int> step = stepFor(b.fn, operands[1], 0);
  if (!step || steps.size() == kMostLaunchSteps) {
    steps.resize(stepsBefore);
    std::erase_if(known_, [&](const auto& entry) { return entry.second >= static_cast<int>(stepsBefore); });
    return {};
  }
  if (code == Opcode::DivS || code == Opcode::RemS) step = add({Opcode::Abs, type, type, 0, {*step}});
  const auto [entry, isNew] = reciprocals_.try_emplace(*step);
  if (isNew) {
    entry->second.first = b.fn.addParameter({strf("factor{}", divisors.size())}, type);
    entry->second.second = b.fn.addParameter({strf("shift{}", divisors.size())}, type);
    divisors.push_back(*step);
    // The launcher finds these last, so no other divisor can follow from them.
    known_[entry->second.first] = known_[entry->second.second] = std::nullopt;
  }
  return opt::divideByReciprocal(b, code, operands, entry->second.first, entry->second.second,
                                 b.ranges[operands[0]].nonNegative());
}

}  // namespace tilework::gpu
