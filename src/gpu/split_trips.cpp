// A loop that masks its products' results, as attention does at the diagonal or at the end of a sequence, mostly masks
// nothing. Its first trips, in which a comparison is sure to hold for the whole tile, become a loop without it.
// So do the trips before a test of the index starts to take a branch that masks.
// In a kernel with no products, the same is done for the masks of loads.
#include <algorithm>
#include <map>

#include "analysis/nesting.h"
#include "analysis/views.h"
#include "gpu/passes.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;
using analysis::Polynomial;

namespace {

/// One side of a comparison is, over the tile, between `origin + low` and `origin + high`, plus `slope` times the
/// index.
struct Side {
  Polynomial origin;
  int64_t slope = 0;
  int64_t low = 0;
  int64_t high = 0;
};

/// Holds everywhere while `lesser`, plus `margin`, is below `greater`.
struct Comparison {
  Side lesser;
  Side greater;
  int margin = 0;
  bool isNegated = false;  ///< It is the opposite of the op that it was found in.
};

constexpr int64_t kSmall = 1 << 20;

class SplitTrips : public opt::Rewriter {
 public:
  explicit SplitTrips(Schedule& schedule) : Rewriter(schedule.fn), schedule_(schedule), nesting_(fn), views_(fn) {}

  bool hasSplit = false;

 private:
  std::optional<Side> sideOf(OpId loop, Value tile) {
    const auto affine = views_.affineOf(tile);
    if (!affine || !affine->unwrapped.empty()) return {};
    const Value index = fn[fn[loop].regions[0]].args[0];
    const Polynomial moving =
        affine->origin.termsWith([&](Value variable) { return nesting_.isDefinedIn(loop, variable); });
    Side side{affine->origin - moving, moving.terms().contains({index}) ? moving.terms().at({index}) : 0};
    if (moving != Polynomial::variable(index) * side.slope || std::abs(side.slope) > kSmall) return {};
    for (size_t axis = 0; axis < affine->strides.size(); ++axis) {
      const auto stride = affine->strides[axis].constant();
      if (!stride || std::abs(*stride) > kSmall) return {};
      (*stride < 0 ? side.low : side.high) += *stride * (fn.shape(tile)[axis] - 1);
    }
    return side;
  }

  /// Collects the comparisons of a mask that each trip brings closer to failing.
  void findComparisons(OpId loop, Value mask, std::map<OpId, Comparison>& found, bool negates = false) {
    const Op* op = fn.definer(mask);
    if (op == nullptr || !nesting_.isDefinedIn(loop, mask)) return;
    if (!negates && (op->code == Opcode::And || views_.axesThrough(*op))) {
      for (const Value operand : op->operands) findComparisons(loop, operand, found);
    }
    const auto predicate = op->code == Opcode::Cmp ? op->attr<Predicate>(0) : Predicate::Eq;
    if (predicate < Predicate::Lt || predicate > Predicate::Ge) return;
    const bool descends = (predicate == Predicate::Gt || predicate == Predicate::Ge) != negates;
    const auto lesser = sideOf(loop, op->operands[descends ? 1 : 0]);
    const auto greater = sideOf(loop, op->operands[descends ? 0 : 1]);
    const int margin = (predicate == Predicate::Le || predicate == Predicate::Ge) != negates ? -1 : 0;
    if (lesser && greater && lesser->slope > greater->slope)
      found[fn.definerId(mask)] = {*lesser, *greater, margin, negates};
  }

  /// Whether it selects among a tile's elements, and otherwise does nothing.
  bool isMaskingBranch(const Op& op) const {
    const auto masks = [&](OpId id) { return fn[id].code == Opcode::Select && fn.type(fn[id].result()).isTile(); };
    return op.code == Opcode::If && fn[op.regions[1]].ops.empty() && std::ranges::any_of(fn[op.regions[0]].ops, masks);
  }

  std::map<OpId, Comparison> comparisonsOf(OpId loop) {
    std::map<OpId, Comparison> found;
    if (fn[loop].code != Opcode::For || fn.element(fn[loop].operands[0]) != Scalar::I32 ||
        fn.constantInt(fn[loop].operands[2]).value_or(0) <= 0)
      return found;
    const std::vector<OpId>& ops = fn[fn[loop].regions[0]].ops;
    const auto isOwnProduct = [&](OpId id) { return fn[id].code == Opcode::Dot && nesting_.parentOf(id) == loop; };
    OpId masking;
    for (const OpId id : ops) {
      const Op& op = fn[id];
      if (analysis::isLoop(op)) return {};
      if (op.code == Opcode::Load && schedule_.consumerRegisters == 0) findComparisons(loop, op.operands[1], found);
      if (isMaskingBranch(op) && nesting_.dependsOn(fn[op.regions[1]].yields, isOwnProduct))
        findComparisons(loop, op.operands[0], found, true);
      if (op.code != Opcode::Select) continue;
      // A mask may also arrive as a bias of zeros and infinities.
      const auto meetsProduct = [&](OpId user) { return nesting_.dependsOn(fn[user].operands, isOwnProduct); };
      if (std::ranges::none_of(nesting_.usersOf(op.result()), meetsProduct)) continue;
      findComparisons(loop, op.operands[0], found);
      if (nesting_.isDefinedIn(loop, op.operands[0]) && !nesting_.dependsOn({op.operands[0]}, isOwnProduct))
        masking = id;
    }
    if (masking && found.empty()) {
      schedule_.remark(fn[masking].location,
                       "every trip is masked: the mask is no comparison of indices that holds until some trip");
    }
    return found;
  }

  /// The first index at which a comparison may fail; or the start, if a side could wrap.
  Value firstMaskedIndex(const Values& bounds, const std::map<OpId, Comparison>& comparisons) {
    const auto wide = [&](Value value) { return b.resize(value, Scalar::I64); };
    const auto emit = [&](const Polynomial& polynomial) {
      return polynomial.emit(b, Scalar::I64, [&](Value scalar) { return current(scalar); });
    };
    const Value start = wide(bounds[0]);
    const Value stop = wide(bounds[1]);
    Value limit = stop;
    Value isExact = b.boolean(true);
    for (const auto& [id, comparison] : comparisons) {
      const auto& [lesser, greater, margin, isNegated] = comparison;
      const int64_t slope = lesser.slope - greater.slope;
      const Value room = b.sub(emit(greater.origin - lesser.origin + (greater.low - lesser.high - margin)),
                               b.withConstant(Opcode::Mul, start, slope));
      const Value indices = b.withConstant(
          Opcode::DivU, b.withConstant(Opcode::Add, b.withConstant(Opcode::MaxS, room, 0), slope - 1), slope);
      limit = b.apply(Opcode::MinS, {limit, b.add(start, indices)});
      for (const Side& side : {lesser, greater}) {
        for (const Value index : {start, stop}) {
          const Value lowest =
              b.add(emit(side.origin + (side.low - INT32_MIN)), b.withConstant(Opcode::Mul, index, side.slope));
          const Value fits =
              b.compare(Predicate::LtU, lowest, b.i64(std::max<int64_t>(0, UINT32_MAX - (side.high - side.low))));
          isExact = b.apply(Opcode::And, {isExact, fits});
        }
      }
    }
    const int64_t step = *fn.constantInt(bounds[2]);
    const Value length = b.withConstant(Opcode::MaxS, b.sub(limit, start), 0);
    const Value trips = b.withConstant(Opcode::DivU, b.withConstant(Opcode::Add, length, step - 1), step);
    const Value travelled = b.withConstant(Opcode::Mul, trips, step);
    isExact = b.apply(Opcode::And, {isExact, b.compare(Predicate::Le, b.add(start, travelled), b.i64(INT32_MAX))});
    return b.add(bounds[0],
                 b.withConstant(Opcode::Mul, b.select(isExact, b.resize(trips, Scalar::I32), b.i32(0)), step));
  }

  bool isShort(const Op& loop) {
    const auto length =
        (views_.affineOf(loop.operands[1])->origin - views_.affineOf(loop.operands[0])->origin).constant();
    return length && *length <= 2 * *fn.constantInt(loop.operands[2]);
  }

  void rewrite(OpId id) override {
    if (const auto known = holding_.find(id); known != holding_.end())
      return bind(fn[id].result(), b.constant(fn.type(fn[id].result()), known->second.isNegated ? 0 : 1));
    const std::map<OpId, Comparison> comparisons = comparisonsOf(id);
    if (!comparisons.empty() && isShort(fn[id])) {
      fn[id].attrs[0] = kShortLoop;
      return copy(id);
    }
    if (comparisons.empty() || !schedule_.chooses(Transformation::Split, true)) return copy(id);
    const Op& loop = fn[id];
    const Values operands = current(loop.operands);
    const auto trip = [&](Value index, Values carried) {
      b.ranges.declareIndex(index, operands[0], operands[1], operands[2]);
      carried.insert(carried.begin(), index);
      return rewriteRegion(loop.regions[0], carried);
    };
    Value middle = firstMaskedIndex(operands, comparisons);
    if (b.ranges[operands[0]].nonNegative())
      middle = b.withConstant(Opcode::MaxS, middle, 0);  // For later passes to see.
    holding_ = comparisons;
    const Values partial =
        b.forLoop(operands[0], middle, operands[2], {operands.begin() + 3, operands.end()}, trip, loop.attr(0));
    holding_.clear();
    bind(loop.results, b.forLoop(middle, operands[1], operands[2], partial, trip, kShortLoop));
    schedule_.remark(loop.location, "trips that mask nothing run in a loop of their own");
    hasSplit = true;
  }

  Schedule& schedule_;
  analysis::Nesting nesting_;
  analysis::Views views_;
  std::map<OpId, Comparison> holding_;
};

}  // namespace

void splitUnmaskedTrips(Schedule& schedule) {
  SplitTrips pass(schedule);
  pass.run();
  opt::removeDeadCode(schedule.fn);
  if (!pass.hasSplit) return;
  opt::simplify(schedule.fn);  // A maximum can now move before its scale.
  opt::removeDeadCode(schedule.fn);
}

}  // namespace tilework::gpu
