#include "nvidia/registers.h"

#include <algorithm>

#include "nvidia/instructions.h"
#include "support/format.h"

namespace tilework::nvidia {

using namespace ir;

namespace {

constexpr std::array kPrefixes{"%p", "%h", "%r", "%d"};
constexpr std::array kTypes{"pred", "b16", "b32", "b64"};

/// How many operands come before those that may share the registers of the results.
size_t leadingOperands(const Op& op) { return op.code == Opcode::For ? 3 : 0; }

}  // namespace

Registers::Registers(const Function& fn) : fn_(fn), names_(fn.valueCount()), lives_(fn.valueCount()) {
  for (const Value parameter : fn.body().args) name(parameter);
  nameRegion(Function::bodyId(), {});
}

std::string Registers::temporary(Scalar type) {
  const int bits = registerBits(type);
  const size_t kind = bits == 64 ? 3 : bits / 16;
  return kPrefixes[kind] + std::to_string(counts_[kind]++);
}

std::string Registers::declarations() const {
  std::string text;
  for (size_t kind = 0; kind < counts_.size(); ++kind) {
    if (counts_[kind] > 0) append(text, "  .reg .{} {}<{}>;\n", kTypes[kind], kPrefixes[kind], counts_[kind]);
  }
  return text;
}

void Registers::name(Value value) {
  if (names_[value.index].empty()) names_[value.index] = temporary(fn_.element(value));
}

void Registers::findLastUses(RegionId region, size_t overwritableArguments) {
  int position = 0;
  const auto use = [&](Value value) {
    Life& life = lives_[value.index];
    if (life.region != region) return;
    life.usesThere = life.lastUse == position ? life.usesThere + 1 : 1;
    life.lastUse = position;
  };
  // A loop's index, and what a while loop's test takes, are needed after the region.
  const Values& args = fn_[region].args;
  for (size_t i = args.size() - overwritableArguments; i < args.size(); ++i) lives_[args[i].index] = {region};
  for (const OpId id : fn_[region].ops) {
    positions_[id] = position;
    forEachUse(fn_, id, use);
    for (const Value result : fn_[id].results) lives_[result.index] = {region, position};
    ++position;
  }
  for (const Value yielded : fn_[region].yields) use(yielded);
}

bool Registers::takesOver(RegionId region, OpId id, size_t index) const {
  const Op& op = fn_[id];
  const bool isLoop = op.code == Opcode::For || op.code == Opcode::While;
  const bool isTied = (op.code == Opcode::Machine || op.code == Opcode::Compute) && index < op.attr<size_t>(0);
  if (!isTied && (!isLoop || index >= op.results.size())) return false;
  const Value operand = op.operands[leadingOperands(op) + index];
  if (const Op* source = fn_.definer(operand);
      isLoop && (source == nullptr || !source->text.starts_with("wgmma.mma_async")))
    return false;
  const Life& life = lives_[operand.index];
  return life.region == region && life.lastUse == positions_.get(id) && life.usesThere == 1 &&
         !fn_.constantBits(operand);
}

int Registers::lastUseOfRegister(RegionId region, Value value) const {
  for (;;) {
    const int position = lives_[value.index].lastUse;
    if (position < 0 || position == std::ssize(fn_[region].ops)) return position;
    const OpId id = fn_[region].ops[position];
    const size_t index =
        std::ranges::find(fn_[id].operands, value) - fn_[id].operands.begin() - leadingOperands(fn_[id]);
    if (!takesOver(region, id, index)) return position;
    value = fn_[id].results[index];
    if (lives_[value.index].lastUse < 0) return position;
  }
}

/// Computes each yielded value directly in the register that it is carried in, if that is free by then.
void Registers::steerTowardYields(RegionId region, const Values& targets) {
  for (size_t i = 0; i < targets.size(); ++i) {
    Value source = fn_[region].yields[i];
    while (lives_[source.index].region == region && fn_.definerId(source)) {
      const Op& op = *fn_.definer(source);
      const size_t index = std::ranges::find(op.results, source) - op.results.begin();
      if (takesOver(region, fn_.definerId(source), index)) {
        source = op.operands[leadingOperands(op) + index];
        continue;
      }
      const int lastUse = lastUseOfRegister(region, targets[i]);
      const int definition = lives_[source.index].definition;
      // Only a plain instruction is sure to read all its operands before it writes.
      const bool isFree = lastUse < definition || (lastUse == definition && has(op.code, kElementwise));
      if (isFree && op.regions.empty() && names_[source.index].empty()) names_[source.index] = names_[targets[i].index];
      break;
    }
  }
}

void Registers::nameRegion(RegionId region, const Values& yieldTargets) {
  findLastUses(region, yieldTargets.size());
  steerTowardYields(region, yieldTargets);
  for (const OpId id : fn_[region].ops) {
    const Op& op = fn_[id];
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (takesOver(region, id, i)) names_[op.results[i].index] = names_[op.operands[leadingOperands(op) + i].index];
      name(op.results[i]);
    }
    for (const RegionId inner : op.regions) {
      Values carried = fn_[inner].args;
      if (op.code == Opcode::For) {
        name(carried[0]);
        carried.erase(carried.begin());
      }
      for (size_t i = 0; i < carried.size(); ++i) names_[carried[i].index] = names_[op.results[i].index];
      const bool isTest = op.code == Opcode::While && inner == op.regions[0];
      nameRegion(inner, isTest ? Values{} : carried);
    }
  }
}

}  // namespace tilework::nvidia
