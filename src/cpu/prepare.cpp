#include "cpu/prepare.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/early_sums.h"
#include "cpu/orientation.h"
#include "cpu/packing.h"
#include "cpu/shapes.h"
#include "cpu/strides.h"
#include "ir/expression.h"
#include "ir/scalar.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::cpu {
namespace {

using namespace ir;
using X = Expression;

class Preparation : public opt::Rewriter {
 public:
  Preparation(Function& function, const Isa& isa) : Rewriter(function), isa_(isa), strides_(function) {
    for (int i = 0; i < 6; ++i) position_.push_back(fn.addParameter({.nonNegative = true}, Scalar::I32));
  }

 private:
  void rewrite(OpId id) override {
    const Op& op = fn[id];
    switch (op.code) {
      case Opcode::ProgramId: return bind(op.result(), position_[op.attr(0)]);
      case Opcode::NumPrograms: return bind(op.result(), position_[3 + op.attr(0)]);
      case Opcode::Hint: return bind(op.result(), current(op.operands[0]));
      case Opcode::Load:
      case Opcode::Store: return access(id);
      case Opcode::Dot: return dot(op);
      case Opcode::Reduce: return reduce(id);
      default: return copy(id);
    }
  }

  /// The order that swaps the innermost axis with a better one, if there is one.
  std::optional<Attributes> betterOrder(Value pointer, int elementBytes) {
    const Shape& shape = fn.shape(pointer);
    if (shape.size() < 2) return std::nullopt;
    const int inner = innermostAxis(shape);
    const auto step = strides_.along(pointer, inner);
    if (step == elementBytes || step == 0 || shape[inner] % kTransposeGroup != 0) return std::nullopt;
    for (int axis = 0; axis < inner; ++axis) {
      if (strides_.along(pointer, axis) != elementBytes || shape[axis] % kTransposeGroup != 0) continue;
      Attributes order(shape.size());
      std::iota(order.begin(), order.end(), 0);
      std::swap(order[axis], order[inner]);
      return order;
    }
    return std::nullopt;
  }

  void access(OpId id) {
    const Op& op = fn[id];
    Values operands = current(op.operands);
    const auto order = betterOrder(operands[0], bytesOf(fn.element(operands[2])));
    if (!order) return copy(id);
    for (Value& operand : operands) operand = transposed(b, operand, *order);
    if (op.code == Opcode::Load) {
      bind(op.result(), transposed(b, b.emit(op.code, fn.type(operands[2]), operands, op.attrs), *order));
    } else {
      b.create(op.code, operands, {}, op.attrs);
    }
  }

  /// Converts before transposing, so that the conversion fuses with the load.
  Value converted(Value tile, Scalar to) {
    if (const Op* source = fn.definer(tile, Opcode::Transpose)) {
      return transposed(b, converted(source->operands[0], to), source->attrs);
    }
    return b.cast(isFloat(fn.element(tile)) ? Opcode::FCast : Opcode::SExt, tile, to);
  }

  void dot(const Op& op) {
    const Values in = current(op.operands);
    const Type& type = fn.type(op.result());
    const Scalar sums = type.element == Scalar::F16 ? Scalar::F32 : type.element;
    const Packing packing = packingFor(fn, op, isa_);
    const auto factor = [&](int side) {
      return packing == Packing::None ? converted(in[side], sums) : packed(b, in[side], 1 - side, packing);
    };
    const Values operands{factor(0), factor(1), converted(in[2], sums)};
    const Value product = b.emit(Opcode::Dot, type.with(sums), operands, attributes(packing));
    bind(op.result(), b.cast(Opcode::FCast, product, type.element));
  }

  X reduced(Opcode combiner, Value tile, const Op& like) {
    const Scalar element = fn.element(tile);
    const RegionId region =
        b.makeRegion({element, element}, [&](const Values& pair) { return Values{b.apply(combiner, pair)}; });
    Op& op = fn[b.create(Opcode::Reduce, {tile}, {fn.type(like.result()).with(element)}, like.attrs)];
    op.regions = {region};
    return {b, op.result()};
  }

  /// Flipping the magnitude of negative floats orders them as integers, with NaNs at both ends. A rotation then moves
  /// all NaNs to the end that wins, or to the one that loses.
  Value extremeOf(X tile, const Op& combiner, const Op& op) {
    const Scalar type = tile.element();
    const auto flipped = [&](X bits) { return (bits.apply(Opcode::ShrS, bitsOf(type) - 1) >> 1) ^ bits; };
    const uint64_t nans = (truncateTo(type, ~uint64_t{0}) >> 1) - encodeFloat(type, HUGE_VAL);
    const bool isMaximum = combiner.code == Opcode::FMax;
    const uint64_t rotation = isMaximum == (combiner.attr(0) == 0) ? nans : -nans;
    const X key = reduced(isMaximum ? Opcode::MaxS : Opcode::MinS, flipped(tile.bits()) + rotation, op);
    return flipped(key - rotation).as(type);
  }

  void reduce(OpId id) {
    const Op& op = fn[id];
    const Op* combiner = soleCombiner(fn, op);
    const X tile(b, current(op.operands[0]));
    if (combiner != nullptr && (combiner->code == Opcode::FMax || combiner->code == Opcode::FMin)) {
      bind(op.result(), extremeOf(tile, *combiner, op));
    } else if (combiner != nullptr && combiner->code == Opcode::FAdd && bitsOf(tile.element()) < 32) {
      bind(op.result(),
           reduced(Opcode::FAdd, tile.cast(Opcode::FCast, Scalar::F32), op).cast(Opcode::FCast, tile.element()));
    } else {
      copy(id);
    }
  }

  const Isa& isa_;
  Strides strides_;
  Values position_;
};

}  // namespace

void prepare(Function& fn, const Isa& isa) {
  reduceEarly(fn);
  Preparation(fn, isa).run();
  opt::hoistInvariants(fn);
  opt::removeDeadCode(fn);
  chooseOrientation(fn);
  biasQuads(fn);  // Only now is it known which factor is on the left.
}

}  // namespace tilework::cpu
