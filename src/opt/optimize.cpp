#include "opt/optimize.h"

#include <cmath>

#include "analysis/scales.h"
#include "ir/scalar.h"
#include "opt/rewriter.h"

namespace tilework::opt {

using namespace ir;

namespace {

class Simplify : public Rewriter {
 public:
  explicit Simplify(Function& function) : Rewriter(function), uses_(countUses(function)) {}

 private:
  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (op.code == Opcode::FAdd || op.code == Opcode::Add) {
      if (accumulateInDot(op, 0) || accumulateInDot(op, 1)) return;
    }
    if (op.code == Opcode::Reduce && scaleAfterReducing(op)) return;
    if (op.code == Opcode::AddPtr && mergeSteps(op)) return;
    copy(id);
    if (op.code == Opcode::If && !fn.constantBits(current(op.operands[0]))) mergeEqualSides(op);
  }

  /// A branch that only decides whether a tile gets hints would hide that tile's form from every analysis.
  void mergeEqualSides(const Op& branch) {
    constexpr int kDepth = 5;
    for (size_t i = 0; i < branch.results.size(); ++i) {
      if (!fn.type(branch.results[i]).isTile()) continue;
      const Value common = commonTo(fn[branch.regions[0]].yields[i], fn[branch.regions[1]].yields[i], kDepth);
      if (common) bind(branch.results[i], common);
    }
  }

  /// Builds what both sides compute alike, without the hints that only one gives. Null if they differ.
  Value commonTo(Value first, Value second, int depth) {
    if (first == second) return current(first);
    const Op* firstHint = fn.definer(first, Opcode::Hint);
    const Op* secondHint = fn.definer(second, Opcode::Hint);
    if (firstHint != nullptr && secondHint == nullptr) return commonTo(firstHint->operands[0], second, depth);
    if (firstHint == nullptr && secondHint != nullptr) return commonTo(first, secondHint->operands[0], depth);
    const Op* one = fn.definer(first);
    const Op* other = fn.definer(second);
    if (depth == 0 || one == nullptr || other == nullptr || fn.type(first) != fn.type(second)) return {};
    const bool isPlain = has(one->code, kPure) && one->results.size() == 1 && one->regions.empty() && one->text.empty();
    if (!isPlain || one->code != other->code || one->attrs != other->attrs) return {};
    if (one->operands.size() != other->operands.size()) return {};
    Values operands;
    for (size_t i = 0; i < one->operands.size(); ++i) {
      operands.push_back(commonTo(one->operands[i], other->operands[i], depth - 1));
      if (!operands.back()) return {};
    }
    return b.emit(one->code, fn.type(first), operands, one->attrs);
  }

  /// The op that gives a tile of pointers, if it moves them all by one distance in units of `bytes`.
  const Op* uniformStep(Value pointers, int64_t bytes) const {
    const Op* op = fn.definer(pointers, Opcode::AddPtr);
    return op != nullptr && op->attrs[0] == bytes && fn.definer(op->operands[1], Opcode::Splat) != nullptr ? op
                                                                                                           : nullptr;
  }

  /// In an unrolled loop, `p += step` would give each address a longer derivation than the one before, and back ends
  /// follow all of it for each access. So from the third on, steps are added up as scalars.
  bool mergeSteps(const Op& step) {
    const Op* distance = fn.definer(current(step.operands[1]), Opcode::Splat);
    const Op* last = uniformStep(current(step.operands[0]), step.attrs[0]);
    if (distance == nullptr || last == nullptr || uniformStep(last->operands[0], step.attrs[0]) == nullptr)
      return false;
    const Value before = b.resize(fn.definer(last->operands[1])->operands[0], Scalar::I64);
    const Value total = b.add(before, b.resize(distance->operands[0], Scalar::I64));
    bind(step.result(), b.addPtr(last->operands[0], b.splat(total, fn.shape(step.result())), step.attr(0)));
    return true;
  }

  bool isPositive(Value scalar) const {
    if (const auto bits = fn.constantBits(scalar))
      return std::isnormal(decodeFloat(fn.element(scalar), *bits)) && decodeFloat(fn.element(scalar), *bits) > 0;
    if (const auto parameter = fn.parameterIndex(scalar)) return fn.parameters[*parameter].nonNegative;
    const Op* product = fn.definer(scalar, Opcode::FMul);
    return product != nullptr && isPositive(product->operands[0]) && isPositive(product->operands[1]);
  }

  /// max(x * s) is max(x) * s for a positive s, after which a softmax's other use of x * s is half of a multiply-add.
  bool scaleAfterReducing(const Op& reduce) {
    const auto scaled = analysis::scaledExtreme(fn, reduce);
    if (!scaled || !isPositive(scaled->scale)) return false;
    const OpId unscaled = fn.addOp(reduce);
    fn[unscaled].operands = {scaled->tile};
    copy(unscaled);
    const Value extreme = current(reduce.result());
    bind(reduce.result(), b.apply(Opcode::FMul, {extreme, b.splat(current(scaled->scale), fn.shape(extreme))}));
    return true;
  }

  /// `acc += dot(a, b)` becomes `dot(a, b, acc)`, which needs no second accumulator.
  bool accumulateInDot(const Op& sum, int side) {
    const Op* dot = fn.definer(current(sum.operands[side]), Opcode::Dot);
    if (dot == nullptr || fn.definer(sum.operands[side], Opcode::Dot) == nullptr) return false;
    if (uses_.get(sum.operands[side]) != 1 || fn.constantBits(dot->operands[2]) != 0U) return false;
    // Summing fp8 products apart is how a kernel asks for full precision between them.
    if (isFloat8(fn.element(dot->operands[0]))) return false;
    const Values operands{dot->operands[0], dot->operands[1], current(sum.operands[1 - side])};
    bind(sum.result(), b.emit(Opcode::Dot, fn.type(sum.result()), operands, dot->attrs));
    return true;
  }

  Table<Value, int> uses_;
};

}  // namespace

void simplify(Function& fn) { Simplify(fn).run(); }

void optimize(Function& fn) {
  bypassUnchanged(fn);
  simplify(fn);  // Steps must be visible as splats for the next pass.
  removeDeadCode(fn);
  carryScalarOffsets(fn);
  hoistInvariants(fn);
  simplify(fn);  // Hoisting brings equal values of different loops together.
  removeDeadCode(fn);
}

}  // namespace tilework::opt
