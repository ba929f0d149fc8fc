#include <algorithm>
#include <map>

#include "analysis/nesting.h"
#include "gpu/passes.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

class LegalProducts : public opt::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (op.code != Opcode::Dot) return copy(id);
    Values operands = current(op.operands);
    const Scalar result = fn.element(op.result());
    const Scalar wide = result == Scalar::F16 ? Scalar::F32 : result;
    const Value addend = b.cast(Opcode::FCast, operands[2], wide);
    const Type type = fn.type(addend);

    const int64_t impreciseTerms = op.attrs[1];
    const bool isLimited = isFloat8(fn.element(operands[0])) && impreciseTerms >= 0;
    const bool addsApart = isLimited && impreciseTerms >= fn.shape(operands[0])[1];
    if (isLimited && !addsApart) {
      for (const int side : {0, 1}) operands[side] = b.cast(Opcode::FCast, operands[side], Scalar::F16);
    }
    operands[2] = addsApart ? b.constant(type, 0) : addend;
    Value sum = b.emit(Opcode::Dot, type, operands, op.attrs);
    if (addsApart && addend != operands[2]) sum = b.apply(Opcode::FAdd, {sum, addend});
    bind(op.result(), b.cast(Opcode::FCast, sum, result));
  }
};

/// The 32-bit words of accumulators and computed left operands that one region's products hold at once, at most.
int64_t productWords(const Function& fn, const analysis::Nesting& nesting) {
  std::map<RegionId, int64_t> words;
  int64_t most = 0;
  for (const OpId id : nesting.ops()) {
    const Op& op = fn[id];
    if (op.code != Opcode::Dot) continue;
    int64_t& total = words[nesting.regionOf(id)];
    const auto add = [&](Value tile) { total += fn.type(tile).size() * bytesOf(fn.element(tile)) / 4; };
    if (fn.definer(op.operands[2], Opcode::Dot) == nullptr) add(op.result());
    const Op* left = fn.definer(op.operands[0]);
    if (left != nullptr && has(left->code, kElementwise)) add(op.operands[0]);
    most = std::max(most, total);
  }
  return most;
}

}  // namespace

void legalizeProducts(Function& fn) { LegalProducts(fn).run(); }

void chooseWarps(Schedule& schedule) {
  constexpr int kOtherRegisters = 40;  // Addresses, counters and temporaries.
  constexpr int kRowsPerWarp = 16;
  const Chip& chip = schedule.chip;
  const analysis::Nesting nesting(schedule.fn);
  Team team{schedule.options.numWarps, chip.lanes};

  if (const int64_t words = productWords(schedule.fn, nesting); words > 0) {
    int fewestRows = INT32_MAX;
    for (const OpId id : nesting.ops()) {
      const Op& op = schedule.fn[id];
      if (op.code == Opcode::Dot) fewestRows = std::min(fewestRows, schedule.fn.shape(op.result())[0]);
    }
    const auto registers = [&] { return static_cast<int>(words / team.threads()) + kOtherRegisters; };
    const auto starves = [&] { return registers() * team.threads() > chip.registersPerMultiprocessor * 15 / 16; };
    while (registers() > chip.registersPerThread && team.warps * kRowsPerWarp < fewestRows &&
           team.warps < 2 * chip.warpsPerGroup) {
      team.warps *= 2;
    }
    // The producer needs room in the block, and registers.
    while (team.threads() == chip.threadsPerBlock || (team.warps > 2 * chip.warpsPerGroup && starves()))
      team.warps /= 2;
    schedule.consumerRegisters = registers();
    if (team.warps != schedule.options.numWarps) {
      schedule.remark(
          {}, strf("uses {} warps instead of {}, to suit the accumulators", team.warps, schedule.options.numWarps));
    }
  }
  schedule.roles = {{team}};
}

}  // namespace tilework::gpu
