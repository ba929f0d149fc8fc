#include "analysis/effects.h"

#include <algorithm>

namespace tilework::analysis {

using namespace ir;

namespace {
constexpr uint64_t kAnywhere = ~uint64_t{0};
}

bool hasEffects(const Function& fn, OpId id) {
  const Op& op = fn[id];
  if (has(op.code, kWrites) || has(op.code, kEffect) || synchronises(op)) return true;
  return std::any_of(op.regions.begin(), op.regions.end(), [&](RegionId region) {
    return std::any_of(fn[region].ops.begin(), fn[region].ops.end(), [&](OpId inner) { return hasEffects(fn, inner); });
  });
}

bool synchronises(const Op& op) {
  switch (op.code) {
    case Opcode::Load: return op.attr(0) != 0;
    case Opcode::Atomic: return op.attr<MemoryOrder>(1) != MemoryOrder::Relaxed;
    case Opcode::AtomicCas: return op.attr<MemoryOrder>(0) != MemoryOrder::Relaxed;
    case Opcode::Assembly: return !op.attr<bool>(0);
    case Opcode::Barrier: return true;
    default: return false;
  }
}

Value accessedPointer(const Op& op) {
  switch (op.code) {
    case Opcode::Load:
    case Opcode::Store:
    case Opcode::Atomic:
    case Opcode::AtomicCas: return op.operands[0];
    default: return {};
  }
}

Aliases::Aliases(const Function& fn) : fn_(fn) {
  for (size_t i = 0; i < fn.parameters.size(); ++i) {
    const int aliasClass = fn.parameters[i].aliasClass;
    merge(fn.body().args[i], aliasClass == 0 ? kAnywhere : uint64_t{1} << (aliasClass % 64));
  }
  while (propagate(Function::bodyId())) {
  }
  walk(fn, Function::bodyId(), [&](OpId id) {
    const Op& op = fn[id];
    if (op.code == Opcode::BulkStore || (has(op.code, kWrites) && accessedPointer(op)))
      written_ |= classes_.get(op.operands[0]);
  });
}

bool Aliases::mayOverlap(Value a, Value b) const { return (classes_.get(a) & classes_.get(b)) != 0; }

bool Aliases::mayBeWritten(Value pointer) const { return (classes_.get(pointer) & written_) != 0; }

bool Aliases::merge(Value into, Classes classes) {
  if (fn_.element(into) != Scalar::Ptr) return false;
  const Classes before = classes_[into];
  classes_[into] |= classes;
  return classes_[into] != before;
}

bool Aliases::merge(const Values& into, size_t intoFirst, const Values& from, size_t fromFirst) {
  bool changed = false;
  for (size_t i = 0; intoFirst + i < into.size(); ++i) {
    changed |= merge(into[intoFirst + i], classes_.get(from[fromFirst + i]));
  }
  return changed;
}

bool Aliases::propagate(RegionId region) {
  bool changed = false;
  walk(fn_, region, [&](OpId id) {
    const Op& op = fn_[id];
    if (op.code == Opcode::For) {
      const Region& body = fn_[op.regions[0]];
      changed |= merge(body.args, 1, op.operands, 3);
      changed |= merge(body.args, 1, body.yields, 0);
      changed |= merge(op.results, 0, body.args, 1);
    } else if (op.code == Opcode::While) {
      const Region& body = fn_[op.regions[1]];
      changed |= merge(body.args, 0, op.operands, 0);
      changed |= merge(body.args, 0, body.yields, 0);
      changed |= merge(fn_[op.regions[0]].args, 0, body.args, 0);
      changed |= merge(op.results, 0, body.args, 0);
    } else if (op.code == Opcode::If) {
      for (const RegionId branch : op.regions) changed |= merge(op.results, 0, fn_[branch].yields, 0);
    } else if (!op.results.empty()) {
      Classes sources = 0;
      bool hasPointerOperand = false;
      for (const Value operand : op.operands) {
        sources |= classes_.get(operand);
        hasPointerOperand |= fn_.element(operand) == Scalar::Ptr;
      }
      const bool derived = has(op.code, kPure) && op.regions.empty() && hasPointerOperand;
      for (const Value result : op.results) changed |= merge(result, derived ? sources : kAnywhere);
    }
  });
  return changed;
}

}  // namespace tilework::analysis
