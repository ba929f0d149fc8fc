#include "nvidia/registers.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "analysis/nesting.h"
#include "nvidia/instructions.h"
#include "support/format.h"

namespace tilework::nvidia {

using namespace ir;

namespace {

constexpr std::array kPrefixes{"%p", "%h", "%r", "%d"};
constexpr std::array kTypes{"pred", "b16", "b32", "b64"};

/// How many operands come before those that may share the registers of the results.
size_t leadingOperands(const Op& op) { return op.code == Opcode::For ? 3 : 0; }

bool isTied(const Op& op, size_t index) {
  return (op.code == Opcode::Machine || op.code == Opcode::Compute) && index < op.attr<size_t>(0);
}

bool isProduct(const Op& op) { return op.text.starts_with("wgmma.mma_async"); }

/// How many groups of products a wait leaves in flight.
std::optional<size_t> groupsLeftBy(const Op& op) {
  constexpr std::string_view kWait = "wgmma.wait_group.sync.aligned ";
  return op.text.starts_with(kWait) ? std::optional(std::stoul(op.text.substr(kWait.size()))) : std::nullopt;
}

}  // namespace

Registers::Registers(const Function& fn) : fn_(fn), names_(fn.valueCount()), lives_(fn.valueCount()) {
  while (markInFlight()) continue;
  for (const Value parameter : fn.body().args) name(parameter);
  nameRegion(Function::bodyId(), {}, {});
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

bool Registers::markInFlight() {
  bool hasChanged = false;
  const auto mark = [&](Value value) {
    hasChanged |= !isInFlight_.get(value);
    isInFlight_[value] = true;
  };
  const auto isInFlight = [&](Value value) { return isInFlight_.get(value); };
  walk(fn_, Function::bodyId(), [&](OpId id) {
    const Op& op = fn_[id];
    const bool drains = groupsLeftBy(op) == 0U;
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (isProduct(op) || (isTied(op, i) && !drains && isInFlight(op.operands[i]))) mark(op.results[i]);
      if (op.regions.empty() || !std::ranges::any_of(analysis::carriedValues(fn_, op, i), isInFlight)) continue;
      mark(op.results[i]);
      for (const RegionId region : op.regions) {
        const Values& args = fn_[region].args;
        if (analysis::isLoop(op)) mark(args[args.size() - op.results.size() + i]);
      }
    }
  });
  return hasChanged;
}

Values Registers::yieldsInFlight(const Op& branch, size_t index) const {
  Values yields;
  for (const RegionId side : branch.regions) {
    if (isInFlight_.get(fn_[side].yields[index])) yields.push_back(fn_[side].yields[index]);
  }
  return yields;
}

Value Registers::originOf(Value value, RegionId outer) const {
  while (lives_[value.index].region != outer) {
    const Op* op = fn_.definer(value);
    if (op == nullptr || !isInFlight_.get(value)) return {};
    const size_t index = std::ranges::find(op->results, value) - op->results.begin();
    if (op->code == Opcode::If) {
      value = yieldsInFlight(*op, index).front();
    } else if (isTied(*op, index) || analysis::isLoop(*op)) {
      value = op->operands[leadingOperands(*op) + index];
    } else {
      return {};
    }
  }
  return value;
}

void Registers::findHandOvers(RegionId region, OpId id) {
  const Op& op = fn_[id];
  for (size_t i = 0; i < op.results.size(); ++i) {
    for (const Value yielded : yieldsInFlight(op, i)) {
      const Value origin = originOf(yielded, region);
      if (!origin || handedIn_.get(op.results[i]) || lives_[origin.index].lastUse != positions_.get(id) ||
          fn_.constantBits(origin))
        continue;
      if (std::ranges::none_of(op.results, [&](Value other) { return handedIn_.get(other) == origin; }))
        handedIn_[op.results[i]] = origin;
    }
  }
}

void Registers::findLastUses(RegionId region, const Values& overwritable) {
  int position = 0;
  const auto use = [&](Value value) {
    Life& life = lives_[value.index];
    if (life.region != region) return;
    life.usesThere = life.lastUse == position ? life.usesThere + 1 : 1;
    life.lastUse = position;
  };
  // A product reads its left operand until it has finished.
  std::deque<Values> unfinished(1);
  const auto finishAllBut = [&](size_t groups) {
    for (; unfinished.size() > groups + 1; unfinished.pop_front()) {
      for (const Value operand : unfinished.front()) {
        if (lives_[operand.index].lastUse != position) use(operand);
      }
    }
  };
  for (const Value value : overwritable) {
    if (value) lives_[value.index] = {region};
  }
  for (const OpId id : fn_[region].ops) {
    const Op& op = fn_[id];
    positions_[id] = position;
    forEachUse(fn_, id, use);
    if (isProduct(op))
      unfinished.back().insert(unfinished.back().end(), op.operands.begin() + op.attr(0), op.operands.end());
    if (op.text.starts_with("wgmma.commit_group")) unfinished.emplace_back();
    if (const std::optional<size_t> left = groupsLeftBy(op)) finishAllBut(*left);
    for (const Value result : op.results) lives_[result.index] = {region, position};
    ++position;
  }
  for (const Value yielded : fn_[region].yields) use(yielded);
  finishAllBut(0);
  for (const OpId id : fn_[region].ops) {
    if (fn_[id].code == Opcode::If) findHandOvers(region, id);
  }
}

Value Registers::takenOverBy(RegionId region, OpId id, size_t index) const {
  const Op& op = fn_[id];
  if (index >= op.results.size()) return {};
  if (op.code == Opcode::If) return handedIn_.get(op.results[index]);
  if (!isTied(op, index) && !analysis::isLoop(op)) return {};
  const Value operand = op.operands[leadingOperands(op) + index];
  if (analysis::isLoop(op) && !isInFlight_.get(operand)) return {};
  const Life& life = lives_[operand.index];
  const bool endsHere = life.region == region && life.lastUse == positions_.get(id) && life.usesThere == 1;
  return endsHere && !fn_.constantBits(operand) ? operand : Value{};
}

int Registers::lastUseOfRegister(RegionId region, Value value) const {
  if (lives_[value.index].region != region) return -1;
  for (;;) {
    const int position = lives_[value.index].lastUse;
    if (position < 0 || position == std::ssize(fn_[region].ops)) return position;
    const OpId id = fn_[region].ops[position];
    const Op& op = fn_[id];
    const size_t index =
        op.code == Opcode::If
            ? std::ranges::find(op.results, value, [&](Value result) { return handedIn_.get(result); }) -
                  op.results.begin()
            : std::ranges::find(op.operands, value) - op.operands.begin() - leadingOperands(op);
    if (!takenOverBy(region, id, index)) return position;
    value = op.results[index];
    if (lives_[value.index].lastUse < 0) return position;
  }
}

/// Computes each yielded value directly in the register that it is carried in, if that is free by then.
void Registers::steerTowardYields(RegionId region, const Values& targets) {
  for (size_t i = 0; i < targets.size(); ++i) {
    Value source = fn_[region].yields[i];
    while (targets[i] && lives_[source.index].region == region && lives_[source.index].definition >= 0) {
      const Op& op = *fn_.definer(source);
      const size_t index = std::ranges::find(op.results, source) - op.results.begin();
      if (const Value earlier = takenOverBy(region, fn_.definerId(source), index)) {
        source = earlier;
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

void Registers::nameRegion(RegionId region, const Values& yieldTargets, const Values& overwritable) {
  findLastUses(region, overwritable);
  steerTowardYields(region, yieldTargets);
  for (const OpId id : fn_[region].ops) {
    const Op& op = fn_[id];
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (const Value earlier = takenOverBy(region, id, i)) names_[op.results[i].index] = names_[earlier.index];
      name(op.results[i]);
    }
    analysis::isLoop(op) ? nameLoop(op) : nameBranches(op);
  }
}

void Registers::nameLoop(const Op& loop) {
  for (const RegionId inner : loop.regions) {
    Values carried = fn_[inner].args;
    if (loop.code == Opcode::For) {
      name(carried[0]);
      carried.erase(carried.begin());
    }
    for (size_t i = 0; i < carried.size(); ++i) names_[carried[i].index] = names_[loop.results[i].index];
    // A loop's index, and what a while loop's test takes, are needed after the region.
    if (loop.code == Opcode::While && inner == loop.regions[0]) carried.clear();
    nameRegion(inner, carried, carried);
  }
}

void Registers::nameBranches(const Op& op) {
  if (op.regions.empty()) return;
  Values targets;
  Values handedIn;
  for (const Value result : op.results) {
    handedIn.push_back(handedIn_.get(result));
    targets.push_back(handedIn.back() || !isInFlight_.get(result) ? handedIn.back() : result);
  }
  for (const RegionId inner : op.regions) nameRegion(inner, targets, handedIn);
}

}  // namespace tilework::nvidia
