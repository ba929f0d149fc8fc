#include "nvidia/steady_addresses.h"

#include <algorithm>
#include <set>

namespace tilework::nvidia {

using namespace ir;

namespace {

constexpr int kMostRegisters = 40;

bool divides(const Op& op) { return op.code >= Opcode::MulHiU && op.code <= Opcode::RemU; }

bool mentions(const Op& op, std::string_view instruction) {
  return op.code == Opcode::Machine && op.text.find(instruction) != std::string::npos;
}

/// The ops of a loop's body that lead to its loads, and give the same in each trip.
std::set<OpId> steadyOps(const Function& fn, const Region& body) {
  std::set<Value> wanted;
  for (size_t i = body.ops.size(); i-- > 0;) {
    const Op& op = fn[body.ops[i]];
    if (mentions(op, "ld.global") || (has(op.code, kElementwise) && wanted.contains(op.result())))
      wanted.insert(op.operands.begin(), op.operands.end());
  }
  std::set<Value> varying(body.args.begin(), body.args.end());
  std::set<OpId> steady;
  for (const OpId id : body.ops) {
    const Op& op = fn[id];
    if ((has(op.code, kElementwise) || op.code == Opcode::Const) && wanted.contains(op.result()) &&
        std::ranges::none_of(op.operands, [&](Value operand) { return varying.contains(operand); })) {
      steady.insert(id);
    } else {
      varying.insert(op.results.begin(), op.results.end());
    }
  }
  return steady;
}

int registersToKeep(const Function& fn, RegionId body, const std::set<OpId>& steady) {
  std::set<Value> kept;
  walk(fn, body, [&](OpId id) {
    for (const Value operand : fn[id].operands) {
      if (!steady.contains(id) && steady.contains(fn.definerId(operand)) && !fn.constantBits(operand))
        kept.insert(operand);
    }
  });
  int registers = 0;
  for (const Value value : kept) registers += bitsOf(fn.element(value)) > 32 ? 2 : 1;
  return registers;
}

void hoistWithin(Function& fn, RegionId region) {
  for (const OpId id : std::vector(fn[region].ops)) {
    for (const RegionId inner : fn[id].regions) hoistWithin(fn, inner);
    if (fn[id].code != Opcode::For) continue;
    std::vector<OpId>& ops = fn[fn[id].regions[0]].ops;
    if (std::ranges::none_of(ops, [&](OpId inner) { return mentions(fn[inner], "wgmma.mma_async"); })) continue;
    const std::set<OpId> steady = steadyOps(fn, fn[fn[id].regions[0]]);
    if (std::ranges::none_of(steady, [&](OpId op) { return divides(fn[op]); }) ||
        registersToKeep(fn, fn[id].regions[0], steady) > kMostRegisters)
      continue;
    const auto staying = std::stable_partition(ops.begin(), ops.end(), [&](OpId op) { return steady.contains(op); });
    fn[region].ops.insert(std::ranges::find(fn[region].ops, id), ops.begin(), staying);
    ops.erase(ops.begin(), staying);
  }
}

}  // namespace

void hoistSteadyAddresses(Function& threads) { hoistWithin(threads, Function::bodyId()); }

}  // namespace tilework::nvidia
