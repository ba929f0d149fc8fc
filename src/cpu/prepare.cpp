#include "cpu/prepare.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "cpu/shapes.h"
#include "ir/expression.h"
#include "ir/scalar.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::cpu {
namespace {

using namespace ir;
using X = Expression;

/// Sums of this many products of 8-bit integers are exact in f32.
constexpr int kExactIntegerDepth = 1024;

/// By how much an integer or a pointer usually grows along an axis. It only guides choices, so it may be wrong where a
/// remainder wraps. Unlike a view, it holds for a tile whose other axes are gathered.
class Steps {
 public:
  explicit Steps(const Function& fn) : fn_(fn) {}

  std::optional<int64_t> along(Value value, int axis) {
    if (!fn_.type(value).isTile() || fn_.shape(value)[axis] == 1) return 0;
    if (const auto found = known_.find({value, axis}); found != known_.end()) return found->second;
    const Op* op = fn_.definer(value);
    const std::optional<int64_t> step = op != nullptr ? derive(*op, axis) : std::nullopt;
    return known_[{value, axis}] = step;
  }

 private:
  std::optional<int64_t> derive(const Op& op, int axis) {
    if (op.code == Opcode::Iota) return 1;
    if (op.code == Opcode::Splat || op.code == Opcode::Broadcast) return along(op.operands[0], axis);
    if (op.code == Opcode::Transpose) return along(op.operands[0], op.attr(axis));
    if (op.code == Opcode::Reshape) return throughReshape(op, axis);
    if (!has(op.code, kElementwise)) return std::nullopt;
    const auto small = [](std::optional<int64_t> x) { return x && *x > -INT32_MAX && *x < INT32_MAX; };
    const auto a = along(op.operands.front(), axis);
    const auto b = along(op.operands.back(), axis);
    if (!small(a) || !small(b)) return std::nullopt;
    if (std::all_of(op.operands.begin(), op.operands.end(), [&](Value v) { return along(v, axis) == 0; })) return 0;
    const auto factor = fn_.constantInt(op.operands.back());
    switch (op.code) {
      case Opcode::Add: return *a + *b;
      case Opcode::Sub: return *a - *b;
      case Opcode::AddPtr: return *a + *b * op.attrs[0];
      case Opcode::Mul: return small(factor) ? std::optional(*a * *factor) : std::nullopt;
      case Opcode::SExt:
      case Opcode::ZExt: return a;
      case Opcode::RemS:
      case Opcode::RemU: return b == 0 ? a : std::nullopt;
      default: return std::nullopt;
    }
  }

  std::optional<int64_t> throughReshape(const Op& op, int axis) {
    const Shape& from = fn_.shape(op.operands[0]);
    const Shape& to = fn_.shape(op.result());
    if (!sameButForUnitAxes(from, to)) return std::nullopt;
    auto earlier = std::count_if(to.begin(), to.begin() + axis, [](int extent) { return extent > 1; });
    const auto source =
        std::find_if(from.begin(), from.end(), [&](int extent) { return extent > 1 && earlier-- == 0; });
    return along(op.operands[0], static_cast<int>(source - from.begin()));
  }

  const Function& fn_;
  std::map<std::pair<Value, int>, std::optional<int64_t>> known_;
};

class Preparation : public opt::Rewriter {
 public:
  explicit Preparation(Function& function) : Rewriter(function), steps_(function) {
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

  Value transposed(Value tile, const Attributes& order) {
    Type type{fn.element(tile)};
    for (const int64_t axis : order) type.shape.push_back(fn.shape(tile)[axis]);
    return b.emit(Opcode::Transpose, type, {tile}, order);
  }

  /// The order that swaps the innermost axis with a better one, if there is one.
  std::optional<Attributes> betterOrder(Value pointer, int elementBytes) {
    const Shape& shape = fn.shape(pointer);
    if (shape.size() < 2) return std::nullopt;
    const int inner = innermostAxis(shape);
    const auto step = steps_.along(pointer, inner);
    if (step == elementBytes || step == 0 || shape[inner] % kTransposeGroup != 0) return std::nullopt;
    for (int axis = 0; axis < inner; ++axis) {
      if (steps_.along(pointer, axis) != elementBytes || shape[axis] % kTransposeGroup != 0) continue;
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
    for (Value& operand : operands) operand = transposed(operand, *order);
    if (op.code == Opcode::Load) {
      bind(op.result(), transposed(b.emit(op.code, fn.type(operands[2]), operands, op.attrs), *order));
    } else {
      b.create(op.code, operands, {}, op.attrs);
    }
  }

  /// Converts before transposing, so that the conversion fuses with the load.
  Value converted(Value tile, Scalar to) {
    if (const Op* source = fn.definer(tile, Opcode::Transpose)) {
      return transposed(converted(source->operands[0], to), source->attrs);
    }
    return b.cast(isFloat(fn.element(tile)) ? Opcode::FCast : isFloat(to) ? Opcode::SToF : Opcode::SExt, tile, to);
  }

  void dot(const Op& op) {
    const Values in = current(op.operands);
    const Type& type = fn.type(op.result());
    const bool isInteger = isInt(type.element);
    const bool keepsType = isInteger ? fn.shape(in[0])[1] > kExactIntegerDepth : type.element == Scalar::F64;
    const Type sums = keepsType ? type : type.with(Scalar::F32);
    const bool addsLater = isInteger && !keepsType;
    const Values operands{converted(in[0], sums.element), converted(in[1], sums.element),
                          addsLater ? b.constant(sums, 0) : converted(in[2], sums.element)};
    const X product(b, b.emit(Opcode::Dot, sums, operands, op.attrs));
    bind(op.result(),
         addsLater ? product.cast(Opcode::FToS, type.element) + in[2] : product.cast(Opcode::FCast, type.element));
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

  Steps steps_;
  Values position_;
};

}  // namespace

void prepare(Function& fn) {
  Preparation(fn).run();
  opt::hoistInvariants(fn);
  opt::removeDeadCode(fn);
}

}  // namespace tilework::cpu
