#include "cpu/work.h"

#include <algorithm>
#include <cmath>

#include "ir/waiting.h"

namespace tilework::cpu {

using namespace ir;

namespace {

constexpr double kMostWork = 1e15;
/// A scalar op takes as long as a vector's worth of elements.
constexpr double kLeastWork = 8;
constexpr double kAtomicWork = 200;

double ownWork(const Function& fn, const Op& op) {
  const Values& sized = op.operands.empty() ? op.results : op.operands;
  const double elements = sized.empty() ? 1 : static_cast<double>(fn.type(sized[0]).size());
  if (op.code == Opcode::Dot) return elements * fn.shape(op.result())[1];
  if (has(op.code, kReads) && has(op.code, kWrites)) return elements * kAtomicWork;
  const bool isCostly =
      has(op.code, kReads) || has(op.code, kWrites) || (op.code >= Opcode::Sqrt && op.code <= Opcode::Erf);
  return std::max(kLeastWork, elements * (isCostly ? 8 : 1));
}

std::optional<double> tripsOf(const Function& fn, const Op& op) {
  if (op.code != Opcode::For) return op.code == Opcode::While ? std::nullopt : std::optional(1.0);
  const auto start = fn.constantInt(op.operands[0]);
  const auto stop = fn.constantInt(op.operands[1]);
  const auto step = fn.constantInt(op.operands[2]);
  if (!start || !stop || !step || *step == 0) return std::nullopt;
  return std::max(0.0,
                  std::ceil((static_cast<double>(*stop) - static_cast<double>(*start)) / static_cast<double>(*step)));
}

}  // namespace

Work workOf(const Function& fn, RegionId region) {
  double total = 1;
  bool isAll = true;
  for (const OpId id : fn[region].ops) {
    const Op& op = fn[id];
    total += ownWork(fn, op);
    for (const RegionId inner : op.regions) {
      const Work work = workOf(fn, inner);
      const auto trips = tripsOf(fn, op);
      total += static_cast<double>(work.once) * trips.value_or(1);
      isAll &= work.isAll && trips.has_value();
    }
  }
  return {static_cast<int64_t>(std::min(total, kMostWork)), isAll};
}

bool mayWait(const Function& fn, const Op& op) {
  // If a loop carries nothing, only memory can end it.
  return pollsMemory(fn, op) || (op.code == Opcode::While && op.results.empty());
}

}  // namespace tilework::cpu
