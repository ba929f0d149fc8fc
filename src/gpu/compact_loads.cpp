// Packed weights are usually read through an index such as `k // 8`, so that a tile names each word eight times. Loaded
// as written, every repeat would be copied to shared memory and read from there. This loads each once, and repeats it
// in registers.
#include <algorithm>
#include <map>

#include "analysis/alignment.h"
#include "gpu/passes.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::gpu {

using namespace ir;

namespace {

class CompactLoads : public opt::Rewriter {
 public:
  explicit CompactLoads(Schedule& schedule)
      : Rewriter(schedule.fn), schedule_(schedule), nesting_(fn), alignments_(fn) {}

  bool isUseful() {
    return std::ranges::any_of(nesting_.ops(), [&](OpId id) { return repeatsOf(id).count > 1; });
  }

 private:
  struct Repeats {
    int axis = 0;
    int count = 1;
  };

  /// The operand's axis that an op makes `axis` of, or -1.
  int sourceAxis(const Op& op, int axis) const {
    if (op.code == Opcode::Transpose) return op.attr(axis);
    if (op.code != Opcode::Reshape) return op.code == Opcode::Broadcast || has(op.code, kElementwise) ? axis : -1;
    const Shape& from = fn.shape(op.operands[0]);
    for (int source = 0; source < std::ssize(from); ++source) {
      if (axisBits(from, source) == axisBits(fn.shape(op.result()), axis)) return source;
    }
    return -1;
  }

  /// Whether some positions along the axis can be computed without the others.
  bool canSample(Value tile, int axis) {
    const Op* op = fn.definer(tile);
    if (fn.shape(tile)[axis] == 1) return true;
    if (op == nullptr) return false;
    if (op->code == Opcode::Iota || op->code == Opcode::Splat) return true;
    const auto [known, isNew] = canSample_.try_emplace({tile, axis});
    if (!isNew) return known->second;
    const int source = sourceAxis(*op, axis);
    return known->second =
               source >= 0 && std::ranges::all_of(op->operands, [&](Value input) { return canSample(input, source); });
  }

  Repeats repeatsOf(OpId id) {
    const Op& op = fn[id];
    if (op.code != Opcode::Load || op.attr<bool>(0) || fn.type(op.result()).rank() != 2) return {};
    for (const int axis : {0, 1}) {
      int64_t count = fn.shape(op.result())[axis];
      for (const Value operand : op.operands) count = std::min(count, alignments_[operand].axes[axis].constant);
      if (count > 1 && std::ranges::all_of(op.operands, [&](Value operand) { return canSample(operand, axis); }) &&
          analysis::feedsFactor(fn, nesting_, id))
        return {axis, static_cast<int>(count)};
    }
    return {};
  }

  /// The first of each `count` elements along the axis.
  Value sample(Value tile, int axis, int count) {
    Type type = fn.type(tile);
    if (type.shape[axis] == 1) return current(tile);
    Value& made = samples_[{tile, axis}];
    if (made) return made;
    type.shape[axis] /= count;
    const Op& op = *fn.definer(tile);
    if (op.code == Opcode::Iota) return made = b.withConstant(Opcode::Mul, b.emit(op.code, type, {}), count);
    if (op.code == Opcode::Splat) return made = b.splat(current(op.operands[0]), type.shape);
    Values operands;
    for (const Value operand : op.operands) operands.push_back(sample(operand, sourceAxis(op, axis), count));
    // A promise about neighbours does not hold for the elements that become neighbours.
    if (op.code == Opcode::Hint && op.attr(0) == axis) return made = operands[0];
    return made = b.emit(op.code, type, operands, op.attrs);
  }

  void rewrite(OpId id) override {
    const Repeats repeats = repeatsOf(id);
    if (repeats.count == 1) return copy(id);
    const Op& load = fn[id];
    samples_.clear();
    Values operands;
    for (const Value operand : load.operands) operands.push_back(sample(operand, repeats.axis, repeats.count));
    const Value distinct = b.emit(Opcode::Load, fn.type(operands[2]), operands, load.attrs);
    Shape shape = fn.shape(distinct);
    shape.insert(shape.begin() + repeats.axis + 1, 1);
    const Value single = b.reshape(distinct, shape);
    shape[repeats.axis + 1] = repeats.count;
    bind(load.result(), b.reshape(b.broadcast(single, shape), fn.shape(load.result())));
    schedule_.remark(load.location, strf("loaded once for each {} elements that share an address", repeats.count));
  }

  Schedule& schedule_;
  analysis::Nesting nesting_;
  analysis::Alignments alignments_;
  std::map<std::pair<Value, int>, bool> canSample_;
  std::map<std::pair<Value, int>, Value> samples_;
};

}  // namespace

void compactLoads(Schedule& schedule) {
  if (!schedule.options.allows(Transformation::Compact)) return;
  CompactLoads pass(schedule);
  if (!pass.isUseful()) return;
  pass.run();
  opt::optimize(schedule.fn);
}

}  // namespace tilework::gpu
