#include "cpu/blocks.h"

#include <algorithm>
#include <numeric>

#include "cpu/abi.h"
#include "cpu/shapes.h"
#include "support/format.h"

namespace tilework::cpu {
namespace {

using namespace ir;

/// Half of a first-level cache.
constexpr int kPanelBytes = 16384;

/// A pointer into a two-dimensional array.
struct Matrix {
  VectorBuilder* b;
  Value pointer;
  int64_t rowBytes;
  int64_t columnBytes;

  Value at(int64_t row, int64_t column) const { return b->offset(pointer, row * rowBytes + column * columnBytes); }
  Matrix down(Value count, int64_t rows) const { return moved(count, rows * rowBytes); }
  Matrix right(Value count, int64_t columns) const { return moved(count, columns * columnBytes); }
  Matrix moved(Value count, int64_t bytes) const {
    return {b, b->addPtr(pointer, (*b)(count)*bytes, 1), rowBytes, columnBytes};
  }
};

Matrix matrixOf(VectorBuilder& b, Value pointer, const Buffer& buffer) {
  return {&b, pointer, buffer.strides()[0], buffer.strides()[1]};
}

/// Keeps a block of sums in registers while it walks down a panel of B, which stays in the first-level cache for all
/// the blocks of a column. The padding of scratch rows makes that panel as good as a packed one.
class Product {
 public:
  Product(VectorBuilder& b, const Dot& dot, Value usedDepth)
      : b_(b),
        rows_(dot.into.type.shape[0]),
        columns_(dot.into.type.shape[1]),
        depth_(dot.a.type.shape[1]),
        usedDepth_(usedDepth),
        multipliesPairs_(dot.multipliesPairs) {
    const Scalar element = dot.into.type.element;
    const int lanes = std::gcd(columns_, b.isa.vectorBytes / bytesOf(element));
    vector_ = {element, shapeOfLanes(lanes)};
    const bool isFlat = 4 * (rows_ + 1) + 2 <= b.isa.registers;
    const bool isShallow = b.isa.registers >= 32 && depth_ * 4 * b.isa.vectorBytes <= kPanelBytes;
    vectors_ = std::gcd(columns_ / lanes, isFlat || isShallow ? 4 : 2);
  }

  void emit(const Matrix& a, const Matrix& right, const std::optional<Matrix>& c, const Matrix& into) {
    // Beside the sums, registers hold a row of the panel, an element of A and, without fused instructions, a product.
    const int tallest = std::min(12, (b_.isa.registers - vectors_ - 2) / vectors_);
    const int blocks = (rows_ + tallest - 1) / tallest;
    const int height = rows_ / blocks;
    const int taller = rows_ % blocks;
    const int width = vectors_ * lanes();
    b_.times(b_.i64(columns_ / width), [&](Value panel) {
      const auto stack = [&](int first, int count, int rows) {
        b_.times(b_.i64(count), [&](Value index) {
          const auto lowered = [&](const Matrix& matrix) { return matrix.down(b_.i64(first), 1).down(index, rows); };
          const Matrix factors = lowered(a);
          const Matrix target = lowered(into.right(panel, width));
          const auto addend = c ? std::optional(lowered(c->right(panel, width))) : std::nullopt;
          block(rows, factors, right.right(panel, width), addend, target);
        });
      };
      stack(0, taller, height + 1);
      stack(taller * (height + 1), blocks - taller, height);
    });
  }

 private:
  int lanes() const { return static_cast<int>(vector_.size()); }

  /// C is added last, by when it has arrived from the second-level cache. That also rounds long sums less.
  void block(int rows, const Matrix& a, const Matrix& panel, const std::optional<Matrix>& c, const Matrix& into) {
    const int count = rows * vectors_;
    const auto placeIn = [&](const Matrix& matrix, int i) {
      return matrix.at(i / vectors_, int64_t{i % vectors_} * lanes());
    };
    for (int i = 0; i < count; ++i) {
      if (i % vectors_ * lanes() * bytesOf(vector_.element) % kCacheLineBytes == 0)
        b_.prefetch(placeIn(into, i), Cache::First);
    }
    const Values sums = accumulate(a, panel, Values(count, b_.constant(vector_, 0)));
    for (int i = 0; i < count; ++i) {
      const Value total = c ? b_(sums[i]) + b_.load(vector_, placeIn(*c, i)) : sums[i];
      b_.store(placeIn(into, i), total);
    }
  }

  Values accumulate(const Matrix& a, const Matrix& panel, const Values& start) {
    // LLVM would regroup unrolled integer sums, and run out of registers.
    const int unrolled = isInt(vector_.element) ? 1 : std::gcd(depth_, start.size() > 12 ? 2 : 4);
    const Expression trips = (b_(usedDepth_) + (unrolled - 1)).apply(Opcode::DivU, unrolled);
    return b_.repeat(trips, start, [&](Value trip, Values sums) {
      for (int k = 0; k < unrolled; ++k) addOuterProduct(a.right(trip, unrolled), panel.down(trip, unrolled), k, sums);
      return sums;
    });
  }

  void addOuterProduct(const Matrix& a, const Matrix& panel, int k, Values& sums) {
    Values row;
    for (int64_t i = 0; i < vectors_; ++i) row.push_back(b_.load(vector_, panel.at(k, i * lanes())));
    for (int first = 0; first < std::ssize(sums); first += vectors_) {
      const Expression factor = b_(b_.splat(b_.load(vector_.element, a.at(first / vectors_, k)), vector_.shape));
      for (int i = 0; i < vectors_; ++i) sums[first + i] = multiplyAdd(factor, row[i], sums[first + i]);
    }
  }

  Value multiplyAdd(Expression x, Value y, Value sum) {
    if (!multipliesPairs_) return isFloat(vector_.element) && b_.isa.hasFma() ? x.fma(y, sum) : x * y + sum;
    const auto halves = [&](Value pairs) {
      return b_.instruction(Opcode::Compute, strf("bitcast $0 to <{} x i16>", 2 * lanes()), {pairs},
                            {{Scalar::I16, {2 * lanes()}}})[0];
    };
    const char* callee = lanes() == 4   ? "@llvm.x86.sse2.pmadd.wd"
                         : lanes() == 8 ? "@llvm.x86.avx2.pmadd.wd"
                                        : "@llvm.x86.avx512.pmaddw.d.512";
    return b_(sum) + b_.instruction(Opcode::Compute, callee, {halves(x), halves(y)}, {vector_})[0];
  }

  VectorBuilder& b_;
  int rows_;
  int columns_;
  int depth_;
  Value usedDepth_;
  bool multipliesPairs_;
  Type vector_;
  int vectors_;  ///< Side by side in a block.
};

/// The groups of kTransposeGroup elements at the start of every `kTransposeGroup`-th row, one after another.
Value stackedGroups(VectorBuilder& b, const Matrix& from, Scalar element, int firstRow, int lanes) {
  if (lanes == kTransposeGroup) return b.load({element, {lanes}}, from.at(firstRow, 0));
  const Value upper = stackedGroups(b, from, element, firstRow, lanes / 2);
  const Value lower = stackedGroups(b, from, element, firstRow + lanes / 2, lanes / 2);
  return b.shuffle(upper, lower, lanes, [](int lane) { return lane; });
}

/// Turns `lanes` rows of four elements into four vectors. Loads put the groups in place, so that no shuffle has to
/// cross between the 128-bit parts of a register.
void transposeStrip(VectorBuilder& b, const Matrix& from, const Matrix& into, Scalar element, int lanes) {
  Values vectors;
  for (int row = 0; row < kTransposeGroup; ++row) vectors.push_back(stackedGroups(b, from, element, row, lanes));
  for (int round = 0; round < 2; ++round) {
    Values zipped;
    for (int i = 0; i < kTransposeGroup; ++i) {
      zipped.push_back(b.shuffle(vectors[i / 2], vectors[i / 2 + 2], lanes,
                                 [&](int lane) { return lane % 2 * lanes + lane / 4 * 4 + i % 2 * 2 + lane % 4 / 2; }));
    }
    vectors = zipped;
  }
  for (int row = 0; row < kTransposeGroup; ++row) b.store(into.at(row, 0), vectors[row]);
}

}  // namespace

void emitDot(Frame& frame, const Dot& dot) {
  const Type& sums = dot.into.type;
  const std::string name = strf("dot_{}_{}x{}{}{}", nameOf(sums.element), join(sums.shape, "x"), dot.a.type.shape[1],
                                dot.multipliesPairs ? "_pairs" : "", dot.c ? "_plus" : "");
  const Values arguments{frame.addressOf(dot.a), frame.addressOf(dot.b), frame.addressOf(dot.c.value_or(dot.into)),
                         frame.addressOf(dot.into), dot.depth};
  frame.b.call(name, arguments, {}, [&](VectorBuilder& b, const Values& in) {
    const auto c = dot.c ? std::optional(matrixOf(b, in[2], *dot.c)) : std::nullopt;
    Product(b, dot, in[4]).emit(matrixOf(b, in[0], dot.a), matrixOf(b, in[1], dot.b), c, matrixOf(b, in[3], dot.into));
    return Values{};
  });
}

void emitTranspose(Frame& frame, const Buffer& from, const Attributes& order, const Buffer& into) {
  const Shape& shape = from.type.shape;
  const int columnAxis = innermostAxis(shape);
  const auto rowAxis = static_cast<int>(order[innermostAxis(into.type.shape)]);
  const std::vector<int64_t> fromStrides = from.strides();
  std::vector<int64_t> intoStrides(shape.size());
  for (size_t axis = 0; axis < order.size(); ++axis) intoStrides[order[axis]] = into.strides()[axis];

  const std::string name = strf("transpose_{}_{}_{}", nameOf(from.type.element), join(shape, "x"), join(order, "_"));
  frame.b.call(name, {frame.addressOf(from), frame.addressOf(into)}, {}, [&](VectorBuilder& b, const Values& pointers) {
    const int lanes = std::gcd(shape[rowAxis], b.isa.lanes);
    Shape strips = shape;
    strips[rowAxis] /= lanes;
    strips[columnAxis] /= kTransposeGroup;
    const std::function<void(size_t, const Matrix&, const Matrix&)> loopOver = [&](size_t axis, const Matrix& source,
                                                                                   const Matrix& target) {
      if (axis == shape.size()) return transposeStrip(b, source, target, from.type.element, lanes);
      const int stride = shape[axis] / strips[axis];
      b.times(b.i64(strips[axis]), [&](Value index) {
        const Matrix part = source.moved(index, stride * fromStrides[axis]);
        loopOver(axis + 1, part, target.moved(index, stride * intoStrides[axis]));
      });
    };
    loopOver(0, {&b, pointers[0], fromStrides[rowAxis], 0}, {&b, pointers[1], intoStrides[columnAxis], 0});
    return Values{};
  });
}

}  // namespace tilework::cpu
