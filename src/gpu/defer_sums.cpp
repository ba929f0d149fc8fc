// A loop that only adds up row sums of a product's result need not finish each of them across lanes:
//
//   total = total * decay + sum(weights)
//
// Each lane carries the sum of its own elements instead, and the lanes meet once, after the loop.
#include <algorithm>
#include <map>

#include "analysis/nesting.h"
#include "gpu/passes.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

/// In an accumulator's row, a lane holds pairs of neighbours, and four lanes lie side by side.
constexpr int kRun = 2;
constexpr int kLanes = 4;

class DeferredSums : public opt::Rewriter {
 public:
  explicit DeferredSums(Schedule& schedule) : Rewriter(schedule.fn), schedule_(schedule), nesting_(fn) {}

 private:
  struct Recurrence {
    size_t carried = 0;
    OpId reduce;
    Value decay;  ///< If there is one.
  };

  bool isRowSumOfProduct(const Op& op) const {
    if (op.code != Opcode::Reduce || op.operands.size() != 1 || op.attr(0) != 1 ||
        fn.element(op.result()) != Scalar::F32)
      return false;
    const Region& combiner = fn[op.regions[0]];
    const Op* add = fn.definer(combiner.yields[0], Opcode::FAdd);
    const Shape& shape = fn.shape(op.operands[0]);
    return add != nullptr && std::ranges::is_permutation(add->operands, combiner.args) && shape.size() == 2 &&
           shape[1] > kRun * kLanes && nesting_.dependsOn(op.operands, [&](OpId id) {
             return fn[id].code == Opcode::Dot && fn.shape(fn[id].result()) == shape;
           });
  }

  /// Whether it is exp(a - max(a, b)). An infinite factor would turn a lane's zero into NaN.
  bool isAtMostOne(Value decay) const {
    const Op* power = fn.definer(decay);
    if (power == nullptr || (power->code != Opcode::Exp && power->code != Opcode::Exp2)) return false;
    const Op* difference = fn.definer(power->operands[0], Opcode::FSub);
    const Op* maximum = difference != nullptr ? fn.definer(difference->operands[1], Opcode::FMax) : nullptr;
    return maximum != nullptr && std::ranges::count(maximum->operands, difference->operands[0]) > 0;
  }

  std::optional<Recurrence> findRecurrence(const Region& body, size_t carried) {
    const auto isUsedOnce = [&](Value value) { return nesting_.usersOf(value).size() == 1; };
    const Value total = body.args[carried + 1];
    const Op* add = fn.definer(body.yields[carried], Opcode::FAdd);
    if (add == nullptr) return {};
    const bool isPrivate = isUsedOnce(total) && isUsedOnce(add->result());
    OpId refused;
    for (const int side : {0, 1}) {
      // Sums may be kept as a column.
      const Op* column = fn.definer(add->operands[side], Opcode::Reshape);
      if (column != nullptr && fn.shape(total) != Shape{static_cast<int>(fn.type(total).size()), 1}) continue;
      const OpId reduce = fn.definerId(column != nullptr ? column->operands[0] : add->operands[side]);
      const Value before = add->operands[1 - side];
      if (!reduce || !isRowSumOfProduct(fn[reduce])) continue;
      const OpId tile = fn.definerId(fn[reduce].operands[0]);
      if (!tile || !has(fn[tile].code, kElementwise) || std::ranges::count(body.ops, tile) == 0) continue;
      refused = reduce;
      if (!isPrivate) continue;
      if (before == total) return Recurrence{carried, reduce};
      const Op* scaled = fn.definer(before, Opcode::FMul);
      if (scaled == nullptr || !isUsedOnce(before) || std::ranges::count(scaled->operands, total) != 1) continue;
      const Value decay = scaled->operands[scaled->operands[0] == total ? 1 : 0];
      if (isAtMostOne(decay)) return Recurrence{carried, reduce, decay};
    }
    if (refused) {
      schedule_.remark(fn[refused].location,
                       strf("the row sum is finished in every trip: {}",
                            isPrivate ? "the total is scaled by something other than exp(old - max(old, new))"
                                      : "the loop reads the total"));
    }
    return {};
  }

  Value sum(Value tile, int axis) {
    Shape shape = fn.shape(tile);
    shape.erase(shape.begin() + axis);
    const RegionId combiner = b.makeRegion({Scalar::F32, Scalar::F32},
                                           [&](const Values& pair) { return Values{b.apply(Opcode::FAdd, pair)}; });

    Op& reduce = fn[b.create(Opcode::Reduce, {tile}, {Type{Scalar::F32, shape}}, {axis})];
    reduce.regions = {combiner};
    return reduce.result();
  }

  Value forEachLane(Value rows) {
    return b.broadcast(b.reshape(rows, {fn.shape(rows)[0], 1}), {fn.shape(rows)[0], kLanes});
  }

  Value sumWithinLanes(Value tile) {
    const Shape& shape = fn.shape(tile);
    return sum(sum(b.reshape(tile, {shape[0], shape[1] / kLanes / kRun, kLanes, kRun}), 3), 1);
  }

  Value advance(const Recurrence& recurrence, Value partial) {
    if (recurrence.decay) partial = b.apply(Opcode::FMul, {partial, forEachLane(current(recurrence.decay))});
    return b.apply(Opcode::FAdd, {partial, laneSums_.at(fn.definerId(fn[recurrence.reduce].operands[0]))});
  }

  void rewrite(OpId id) override {
    if (const auto summed = laneSums_.find(id); summed != laneSums_.end()) {
      // Summing at once frees the tile's registers before the next product starts.
      copy(id);
      summed->second = sumWithinLanes(current(fn[id].result()));
      return;
    }
    const Op& loop = fn[id];
    std::vector<Recurrence> recurrences;
    for (size_t i = 0; loop.code == Opcode::For && loop.attr(0) != kShortLoop && i < loop.results.size(); ++i) {
      if (const auto found = findRecurrence(fn[loop.regions[0]], i)) recurrences.push_back(*found);
    }
    if (recurrences.empty()) return copy(id);
    const Values operands = current(loop.operands);
    Values initial(operands.begin() + 3, operands.end());
    for (const Recurrence& recurrence : recurrences) {
      laneSums_[fn.definerId(fn[recurrence.reduce].operands[0])] = {};
      schedule_.remark(fn[recurrence.reduce].location, "the row sum is finished across lanes after the loop");
      const Value start = initial[recurrence.carried];
      initial.push_back(forEachLane(b.apply(Opcode::FMul, {start, b.floatConstant(fn.type(start), 1.0 / kLanes)})));
    }
    const size_t first = loop.results.size();
    const auto trip = [&](Value index, const Values& carried) {
      b.ranges.declareIndex(index, operands[0], operands[1], operands[2]);
      Values arguments = carried;
      arguments.insert(arguments.begin(), index);
      Values next = rewriteRegion(loop.regions[0], arguments);
      for (size_t i = 0; i < recurrences.size(); ++i) next.push_back(advance(recurrences[i], carried[first + i]));
      return next;
    };
    const Values results = b.forLoop(operands[0], operands[1], operands[2], initial, trip, loop.attr(0));
    bind(loop.results, results);
    for (size_t i = 0; i < recurrences.size(); ++i) {
      const Value total = loop.results[recurrences[i].carried];
      bind(total, b.reshape(sum(results[first + i], 1), Shape(fn.shape(total))));
    }
  }

  Schedule& schedule_;
  analysis::Nesting nesting_;
  std::map<OpId, Value> laneSums_;  ///< By the op that gives the tile.
};

}  // namespace

void deferRowSums(Schedule& schedule) {
  if (schedule.consumerRegisters == 0 || !schedule.options.allows(Transformation::DeferSums)) return;
  DeferredSums(schedule).run();
  opt::removeDeadCode(schedule.fn);
}

}  // namespace tilework::gpu
