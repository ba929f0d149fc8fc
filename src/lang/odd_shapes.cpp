#include "lang/odd_shapes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "ir/expression.h"
#include "ir/scalar.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

using namespace ir;

bool isOdd(int extent) { return !std::has_single_bit(static_cast<unsigned>(extent)); }
bool isOdd(const Shape& shape) {
  return std::ranges::any_of(shape, [](int extent) { return isOdd(extent); });
}

Shape padded(Shape shape) {
  for (int& extent : shape) extent = static_cast<int>(std::bit_ceil(static_cast<unsigned>(extent)));
  return shape;
}

/// Joins each axis that has no padding to the one before it. Shapes that then agree place their elements alike.
Shape runsOf(const Shape& shape) {
  Shape runs{1};
  for (const int extent : shape) {
    if (isOdd(extent) && runs.back() > 1) runs.push_back(1);
    runs.back() *= extent;
  }
  return runs;
}

/// The bits that leave the other operand as it is, if the combiner is a single op that has such a value.
std::optional<uint64_t> identityOf(const Function& fn, const Region& combiner) {
  if (combiner.ops.size() != 1 || combiner.yields.size() != 1) return std::nullopt;
  const Op& op = fn[combiner.ops[0]];
  if (op.results != combiner.yields || !std::ranges::is_permutation(op.operands, combiner.args)) return std::nullopt;
  const Scalar type = fn.element(op.result());
  const uint64_t sign = uint64_t{1} << (bitsOf(type) - 1);
  switch (op.code) {
    case Opcode::Add:
    case Opcode::Or:
    case Opcode::Xor:
    case Opcode::MaxU: return 0;
    case Opcode::FAdd:
    case Opcode::MaxS: return sign;
    case Opcode::MinS: return sign - 1;
    case Opcode::FMax: return encodeFloat(type, op.attr<bool>(0) ? -HUGE_VAL : NAN);
    case Opcode::FMin: return encodeFloat(type, op.attr<bool>(0) ? HUGE_VAL : NAN);
    default: return std::nullopt;
  }
}

class Padder {
 public:
  explicit Padder(Function& fn) : fn_(fn), b_(fn) {}

  void run() {
    bool isAnyOdd = false;
    for (Value value{0}; value.index < fn_.valueCount(); ++value.index) {
      if (!isOdd(fn_.shape(value))) continue;
      isAnyOdd = true;
      oddShapes_[value] = fn_.shape(value);
      fn_.setType(value, {fn_.element(value), padded(fn_.shape(value))});
    }
    if (isAnyOdd) visit(Function::bodyId());
  }

 private:
  Shape shapeOf(Value value) const { return oddShapes_.get(value).value_or(fn_.shape(value)); }

  void visit(RegionId region) {
    for (const OpId id : std::exchange(fn_[region].ops, {})) {
      for (const RegionId inner : fn_[id].regions) visit(inner);
      b_.region = region;
      b_.location = fn_[id].location;
      hidePadding(id);
      fn_[region].ops.push_back(id);
    }
  }

  Expression positions(const Shape& shape, int axis) {
    Shape line(shape.size(), 1);
    line[axis] = shape[axis];
    return {b_, b_.reshape(b_.emit(Opcode::Iota, {Scalar::I32, {shape[axis]}}, {}), line)};
  }

  Expression isReal(Value tile, int axis) {
    return {b_, b_.broadcast(positions(fn_.shape(tile), axis) < shapeOf(tile)[axis], fn_.shape(tile))};
  }

  Value withoutPadding(Value mask) {
    Expression kept(b_, mask);
    for (int axis = 0; axis < fn_.type(mask).rank(); ++axis) {
      if (isOdd(shapeOf(mask)[axis])) kept = kept & isReal(mask, axis);
    }
    return kept;
  }

  Value filled(Value tile, int axis, uint64_t bits) {
    const Value real = isReal(tile, axis);
    return b_.select(real, tile, b_.constant(fn_.type(tile), bits));
  }

  /// Leaving such a load as it is lets it go straight to the tensor cores.
  bool isPaddedWithZeros(Value tile) const {
    if (const Op* transpose = fn_.definer(tile, Opcode::Transpose)) return isPaddedWithZeros(transpose->operands[0]);
    const Op* load = fn_.definer(tile, Opcode::Load);
    return load != nullptr && isZero(load->operands[2]);
  }

  /// Nothing has been folded yet, so `other=0` may still be an integer behind casts.
  bool isZero(Value value) const {
    const Op* op = fn_.definer(value);
    const bool keepsZero = op != nullptr && (op->code == Opcode::Splat || op->code == Opcode::Broadcast ||
                                             (op->code >= Opcode::SExt && op->code <= Opcode::Bitcast));
    return keepsZero ? isZero(op->operands[0]) : fn_.constantBits(value) == 0U;
  }

  void hidePadding(OpId id) {
    Op& op = fn_[id];
    Values& in = op.operands;
    if (has(op.code, kReads) || has(op.code, kWrites)) {
      in[1] = withoutPadding(in[1]);
      return;
    }
    const bool givesOdd = !op.results.empty() && oddShapes_.get(op.result());
    switch (op.code) {
      case Opcode::Assert:
        if (const auto shape = oddShapes_.get(in[0])) {
          const Value fails = Expression(b_, in[0]) ^ 1;
          oddShapes_[fails] = shape;
          in[0] = Expression(b_, withoutPadding(fails)) ^ 1;
        }
        break;
      case Opcode::Hint:
        if (givesOdd) op.attrs = {0, 1, 1, 1};
        break;
      case Opcode::Gather:
        if (givesOdd) in[1] = b_.withConstant(Opcode::And, in[1], fn_.shape(in[0])[op.attr(0)] - 1);
        break;
      case Opcode::Tally:
        if (oddShapes_.get(in[0])) in[0] = filled(in[0], 0, UINT32_MAX);
        break;
      case Opcode::Assembly:
        if (!givesOdd || op.attr<bool>(0)) break;
        throw Error(ErrorKind::User, "not-power-of-two",
                    "assembly that is not pure needs extents that are powers of two", fn_[op.location]);
      case Opcode::Dot:
        for (const int side : {0, 1}) {
          if (isOdd(shapeOf(in[side])[1 - side]) && !isPaddedWithZeros(in[side]))
            in[side] = filled(in[side], 1 - side, 0);
        }
        break;
      case Opcode::Reshape: reshape(op); break;
      case Opcode::Reduce:
      case Opcode::Scan:
        if (isOdd(shapeOf(in[0])[op.attr(0)]) && (op.code == Opcode::Reduce || op.attr<bool>(1))) combine(id);
        break;
      default: break;
    }
  }

  void reshape(Op& op) {
    const Shape from = shapeOf(op.operands[0]);
    const Shape to = shapeOf(op.result());
    if (runsOf(from) == runsOf(to)) return;
    // Each element's number in the real shape gives its place in the operand.
    const Shape wide = padded(to);
    Expression number(b_, b_.constant({Scalar::I32, wide}, 0));
    for (int axis = 0; axis < std::ssize(to); ++axis) {
      number = number * to[axis];
      number = number + b_.broadcast(positions(wide, axis), wide);
    }
    Expression place = number.like(0);
    int size = 1;
    for (int axis = static_cast<int>(from.size()) - 1; axis >= 0; --axis) {
      place = place + number.apply(Opcode::RemU, from[axis]) * size;
      number = number.apply(Opcode::DivU, from[axis]);
      size *= padded(from)[axis];
    }
    const Value source = b_.reshape(op.operands[0], {size});
    const Value places = b_.reshape(place, {static_cast<int>(elementCount(wide))});
    op.operands[0] = b_.emit(Opcode::Gather, fn_.type(places).with(fn_.element(source)), {source, places}, {0});
  }

  /// A combiner with no known identity also takes and gives whether there is anything real in its operands.
  void combine(OpId id) {
    Op& op = fn_[id];
    Region& combiner = fn_[op.regions[0]];
    if (const auto identity = identityOf(fn_, combiner)) {
      op.operands[0] = filled(op.operands[0], op.attr(0), *identity);
      return;
    }
    const size_t count = op.operands.size();
    op.operands.push_back(isReal(op.operands[0], op.attr(0)));
    fn_.addResult(id, fn_.type(op.result()).with(Scalar::I1));
    const Value earlierIsReal = fn_.addArgument(op.regions[0], Scalar::I1);
    std::rotate(combiner.args.begin() + static_cast<ptrdiff_t>(count), combiner.args.end() - 1, combiner.args.end());
    const Value laterIsReal = fn_.addArgument(op.regions[0], Scalar::I1);
    Builder inside(fn_, op.regions[0]);
    inside.location = op.location;
    for (size_t i = 0; i < count; ++i) {
      const Value afterEarlier = inside.select(laterIsReal, combiner.yields[i], combiner.args[i]);
      combiner.yields[i] = inside.select(earlierIsReal, afterEarlier, combiner.args[count + 1 + i]);
    }
    combiner.yields.push_back(inside.apply(Opcode::Or, {earlierIsReal, laterIsReal}));
  }

  Function& fn_;
  Builder b_;
  Table<Value, std::optional<Shape>> oddShapes_;
};

}  // namespace

void padOddShapes(Function& fn) { Padder(fn).run(); }

}  // namespace tilework::lang
