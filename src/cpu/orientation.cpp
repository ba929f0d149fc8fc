#include "cpu/orientation.h"

#include <algorithm>
#include <utility>

#include "cpu/tasks.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::cpu {
namespace {

using namespace ir;

constexpr double kAssumedTrips = 8;
/// Rows become lanes, and fewer would not fill the vectors.
constexpr int kLeastFlippedRows = 16;

/// Each flipped value is replaced by a `transpose` of its new form, which cancels against the next flipped op's.
class Flip : public opt::Rewriter {
 public:
  explicit Flip(Function& function) : Rewriter(function) { mark(Function::bodyId(), false); }

 private:
  bool anyFlips(const Values& values) const {
    return std::ranges::any_of(values, [&](Value value) { return flips_.get(value); });
  }

  /// What follows a loop stays as it is, since it meets the tiles in memory.
  void mark(RegionId region, bool isInLoop) {
    for (const OpId id : fn[region].ops) {
      const Op& op = fn[id];
      if (op.code == Opcode::For) {
        do {
          mark(op.regions[0], true);
        } while (markCarried(op));
      } else if (op.code == Opcode::Dot ? isInLoop : has(op.code, kElementwise) && anyFlips(op.operands)) {
        flips_[op.result()] = true;
      }
    }
  }

  /// Whether there was more to mark.
  bool markCarried(const Op& loop) {
    const Region& body = fn[loop.regions[0]];
    bool changed = false;
    for (size_t i = 0; i < body.yields.size(); ++i) {
      if (flips_.get(body.args[i + 1]) || !(flips_.get(body.yields[i]) || leavesFlipped_.get(body.yields[i]))) continue;
      flips_[body.args[i + 1]] = true;
      leavesFlipped_[loop.results[i]] = true;
      changed = true;
    }
    return changed;
  }

  Type flippedType(Value tile) const { return {fn.element(tile), {fn.shape(tile)[1], fn.shape(tile)[0]}}; }
  Value transposed(Value tile) { return b.emit(Opcode::Transpose, flippedType(tile), {tile}, {1, 0}); }

  /// Whether the tile can be computed flipped without a transposition.
  bool flipsFreely(Value tile) {
    if (const auto known = flipsFreely_.get(tile)) return *known;
    const Op* op = fn.definer(tile);
    bool free =
        op != nullptr && (op->code == Opcode::Splat || op->code == Opcode::Broadcast || op->code == Opcode::Transpose);
    if (op != nullptr && has(op->code, kElementwise))
      free = std::ranges::all_of(op->operands, [&](Value operand) { return flipsFreely(operand); });
    flipsFreely_[tile] = free;
    return free;
  }

  Values flipped(Values tiles, std::map<Value, Value>& known) {
    for (Value& tile : tiles) {
      if (!known.contains(tile)) known.emplace(tile, flippedAnew(tile, known));
      tile = known[tile];
    }
    return tiles;
  }

  Value flippedAnew(Value tile, std::map<Value, Value>& known) {
    const Type type = flippedType(tile);
    if (type.shape[0] == 1 || type.shape[1] == 1) return b.reshape(tile, type.shape);
    const Op* op = fn.definer(tile);
    if (!flipsFreely(tile) || op->code == Opcode::Splat || op->code == Opcode::Transpose) return transposed(tile);
    return b.emit(op->code, type, flipped(op->operands, known), op->attrs);
  }

  Values flipped(const Values& tiles) {
    std::map<Value, Value> known;
    return flipped(tiles, known);
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (op.code == Opcode::For) return loop(op);
    if (op.code == Opcode::Reduce && anyFlips(op.operands)) {
      Op other = op;
      other.operands = flipped(current(op.operands));
      other.attrs = {1 - op.attrs[0]};
      return copy(fn.addOp(std::move(other)));
    }
    if (op.results.empty() || !flips_.get(op.result())) return copy(id);
    Values operands = flipped(current(op.operands));
    if (op.code == Opcode::Dot) std::swap(operands[0], operands[1]);
    bind(op.result(), transposed(b.emit(op.code, flippedType(op.result()), operands, op.attrs)));
  }

  void loop(const Op& op) {
    const auto turned = [&](Values carried) {
      for (size_t i = 0; i < carried.size(); ++i) {
        if (leavesFlipped_.get(op.results[i])) carried[i] = transposed(carried[i]);
      }
      return carried;
    };
    const Values in = current(op.operands);
    const auto trip = [&](Value index, const Values& carried) {
      b.ranges.declareIndex(index, in[0], in[1], in[2]);
      Values arguments = turned(carried);
      arguments.insert(arguments.begin(), index);
      return turned(rewriteRegion(op.regions[0], arguments));
    };
    bind(op.results, turned(b.forLoop(in[0], in[1], in[2], turned({in.begin() + 3, in.end()}), trip)));
  }

  Table<Value, bool> flips_;
  Table<Value, bool> leavesFlipped_;  ///< For the results of loops.
  Table<Value, std::optional<bool>> flipsFreely_;
};

double transposedElements(const Function& fn, const Tasks& tasks, RegionId region) {
  double total = 0;
  for (const OpId id : fn[region].ops) {
    const Op& op = fn[id];
    if (tasks.get(id) == Step::Kind::Transpose) total += static_cast<double>(fn.type(op.result()).size());
    for (const RegionId inner : op.regions)
      total += transposedElements(fn, tasks, inner) * (op.code == Opcode::If ? 1 : kAssumedTrips);
  }
  return total;
}

double transposedElements(const Function& fn) {
  return transposedElements(fn, chooseTasks(fn, analysis::Aliases(fn)), Function::bodyId());
}

}  // namespace

void chooseOrientation(Function& fn) {
  bool hasDot = false;
  bool hasNarrowDot = false;
  walk(fn, Function::bodyId(), [&](OpId id) {
    if (fn[id].code != Opcode::Dot) return;
    hasDot = true;
    hasNarrowDot |= fn.shape(fn[id].result())[0] % kLeastFlippedRows != 0;
  });
  const double asWritten = hasDot && !hasNarrowDot ? transposedElements(fn) : 0;
  if (asWritten == 0) return;
  Function other = fn;
  Flip(other).run();
  opt::hoistInvariants(other);
  opt::removeDeadCode(other);
  if (transposedElements(other) < asWritten) fn = std::move(other);
}

}  // namespace tilework::cpu
