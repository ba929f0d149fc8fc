#include <algorithm>
#include <map>

#include "analysis/nesting.h"
#include "gpu/access_layout.h"
#include "gpu/passes.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

class LegalProducts : public opt::Rewriter {
 public:
  LegalProducts(Function& function, bool hasFloat8) : Rewriter(function), hasFloat8_(hasFloat8) {}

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
    const bool addsApart = hasFloat8_ && isLimited && impreciseTerms >= fn.shape(operands[0])[1];
    if ((isLimited && !addsApart) || (isFloat8(fn.element(operands[0])) && !hasFloat8_)) {
      for (const int side : {0, 1}) operands[side] = b.cast(Opcode::FCast, operands[side], Scalar::F16);
    }
    operands[2] = addsApart ? b.constant(type, 0) : addend;
    Value sum = b.emit(Opcode::Dot, type, operands, op.attrs);
    if (addsApart && addend != operands[2]) sum = b.apply(Opcode::FAdd, {sum, addend});
    bind(op.result(), b.cast(Opcode::FCast, sum, result));
  }

  bool hasFloat8_;
};

class HalvedProducts : public opt::Rewriter {
 public:
  using Rewriter::Rewriter;

  bool hasHalved = false;

 private:
  Values halvesOf(Value tile, int axis) {
    const Scalar element = fn.element(tile);
    Shape half = fn.shape(tile);
    half[axis] /= 2;
    Shape both = half;
    both.insert(both.begin() + axis, 2);
    const Value last =
        b.emit(Opcode::Transpose, {element, {half[0], half[1], 2}}, {b.reshape(tile, both)}, {1 - axis, 2, axis});
    return fn[b.create(Opcode::Split, {last}, {{element, half}, {element, half}})].results;
  }

  void rewrite(OpId id) override {
    constexpr int kLeastDepth = 32;
    const Op& op = fn[id];
    if (op.code != Opcode::Dot || fn.shape(op.operands[0])[1] < kLeastDepth) return copy(id);
    hasHalved = true;
    const Values left = halvesOf(current(op.operands[0]), 1);
    const Values right = halvesOf(current(op.operands[1]), 0);
    Value sum = current(op.operands[2]);
    for (const int half : {0, 1}) sum = b.emit(Opcode::Dot, fn.type(sum), {left[half], right[half], sum}, op.attrs);
    bind(op.result(), sum);
  }
};

class SwappedProducts : public opt::Rewriter {
 public:
  SwappedProducts(Function& function, std::vector<OpId> dots) : Rewriter(function), dots_(std::move(dots)) {}

  static Values swappedOperands(Builder& builder, const Values& operands) {
    return {transposed(builder, operands[1]), transposed(builder, operands[0]), transposed(builder, operands[2])};
  }

 private:
  static Value transposed(Builder& builder, Value tile) {
    const Type& type = builder.fn.type(tile);
    return builder.emit(Opcode::Transpose, {type.element, {type.shape[1], type.shape[0]}}, {tile}, {1, 0});
  }

  void rewrite(OpId id) override {
    if (std::ranges::count(dots_, id) == 0) return copy(id);
    const Values operands = swappedOperands(b, current(fn[id].operands));
    bind(fn[id].result(), transposed(b, b.emit(Opcode::Dot, fn.type(operands[2]), operands, fn[id].attrs)));
  }

  std::vector<OpId> dots_;
};

bool isComputed(const Function& fn, Value operand) {
  const Op* op = fn.definer(operand);
  if (op != nullptr && (op->code == Opcode::Transpose || op->code == Opcode::Reshape))
    return isComputed(fn, op->operands[0]);
  return op != nullptr && has(op->code, kElementwise);
}

/// Whether an f32 operand is loaded along the axis that is not its depth. A warp group transposes 16-bit elements
/// itself, and bytes are too slow to read one by one.
bool needsTransposing(const Function& fn, const analysis::Alignments& alignments, Value operand, int depthAxis) {
  const Op* op = fn.definer(operand);
  if (op == nullptr || fn.element(operand) != Scalar::F32) return false;
  if (op->code == Opcode::Transpose) return needsTransposing(fn, alignments, op->operands[0], op->attr(depthAxis));
  return op->code == Opcode::Load && AccessPattern(fn, alignments, *op).axis() != depthAxis;
}

/// The 32-bit words of accumulators and computed left operands that one region's products hold at once, at most.
int64_t productWords(const Function& fn, const analysis::Nesting& nesting, bool countsOperands) {
  std::map<RegionId, int64_t> words;
  int64_t most = 0;
  for (const OpId id : nesting.ops()) {
    const Op& op = fn[id];
    if (op.code != Opcode::Dot) continue;
    int64_t& total = words[nesting.regionOf(id)];
    const auto add = [&](Value tile) { total += fn.type(tile).size() * bytesOf(fn.element(tile)) / 4; };
    if (fn.definer(op.operands[2], Opcode::Dot) == nullptr) add(op.result());
    if (countsOperands && isComputed(fn, op.operands[0])) add(op.operands[0]);
    most = std::max(most, total);
  }
  return most;
}

}  // namespace

void legalizeProducts(Function& fn, bool hasFloat8) { LegalProducts(fn, hasFloat8).run(); }

bool halveProducts(Function& fn) {
  HalvedProducts pass(fn);
  pass.run();
  return pass.hasHalved;
}

void swapOperands(Schedule& schedule, const ProductChooser& choose) {
  Function& fn = schedule.fn;
  const analysis::Nesting nesting(fn);
  const Team team{schedule.options.numWarps, schedule.chip.lanes};
  const auto isDot = [&](OpId id) { return fn[id].code == Opcode::Dot; };
  // A result that feeds another product would have to pass through shared memory.
  const bool isChained = std::ranges::any_of(nesting.ops(), [&](OpId id) {
    return isDot(id) && nesting.dependsOn({fn[id].operands[0], fn[id].operands[1]}, isDot);
  });
  if (std::ranges::none_of(nesting.ops(), isDot)) return;
  const analysis::Alignments alignments(fn);
  Builder trial(fn, fn.addRegion());
  std::vector<OpId> dots = nesting.ops();
  std::erase_if(dots, [&](OpId id) {
    if (!isDot(id)) return true;
    const bool isSkinny = choose(fn, fn[id], team).unit != Product::WarpGroup;
    // Only a left operand can go to the tensor cores straight from registers.
    const auto needsRegisters = [&](int side) {
      return isComputed(fn, fn[id].operands[side]) || needsTransposing(fn, alignments, fn[id].operands[side], 1 - side);
    };
    if (!isSkinny && (needsRegisters(0) || !needsRegisters(1))) return true;
    const Values operands = SwappedProducts::swappedOperands(trial, fn[id].operands);
    const Op& swapped = *fn.definer(trial.emit(Opcode::Dot, fn.type(operands[2]), operands, fn[id].attrs));
    return choose(fn, swapped, team).unit != Product::WarpGroup || !schedule.chooses(Transformation::Swap, !isChained);
  });
  if (dots.empty()) return;
  for (const OpId id : dots) schedule.remark(fn[id].location, "operands swapped");
  SwappedProducts(fn, dots).run();
  opt::removeDeadCode(fn);
}

void chooseWarps(Schedule& schedule) {
  constexpr int kRowsPerWarp = 16;
  const Chip& chip = schedule.chip;
  const analysis::Nesting nesting(schedule.fn);
  Team team{schedule.options.numWarps, chip.lanes};
  const bool keepsWarps = schedule.isPinned || schedule.pins.consumerWarps > 0;

  // A staged loop waits for each product, so a computed operand takes the place of the sums that it is made of.
  const bool isStaged = chip.hasAsynchronousCopies && !chip.hasProducers;
  if (const int64_t words = productWords(schedule.fn, nesting, !isStaged); words > 0) {
    int fewestRows = INT32_MAX;
    for (const OpId id : nesting.ops()) {
      const Op& op = schedule.fn[id];
      if (op.code == Opcode::Dot) fewestRows = std::min(fewestRows, schedule.fn.shape(op.result())[0]);
    }
    const auto registers = [&] { return static_cast<int>(words / team.threads()) + chip.registersBesideSums; };
    const auto starves = [&] { return registers() * team.threads() > chip.registersPerMultiprocessor * 15 / 16; };
    // Warps that share rows cost more than a few spills, and less than many.
    const auto lacksRows = [&] { return chip.warpsNeedRows && team.warps * kRowsPerWarp >= fewestRows; };
    while (registers() > chip.registersPerThread * (lacksRows() ? 2 : 1) && team.warps < chip.mostWarpsForSums)
      team.warps *= 2;
    // The producer needs room in the block, and registers.
    while (team.threads() == chip.threadsPerBlock || (team.warps > 2 * chip.warpsPerGroup && starves()))
      team.warps /= 2;
    if (keepsWarps) team.warps = schedule.options.numWarps;
    schedule.consumerRegisters = registers();
    if (team.warps != schedule.options.numWarps) {
      schedule.remark(
          {}, strf("uses {} warps instead of {}, to suit the accumulators", team.warps, schedule.options.numWarps));
    }
  }
  schedule.roles = {{team}};
}

}  // namespace tilework::gpu
