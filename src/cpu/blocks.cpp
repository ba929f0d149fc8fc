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
/// One or two tall blocks, or three low ones.
constexpr int kBandRows = 12;

Expression wholeParts(Expression count, int part) { return (count + (part - 1)).apply(Opcode::DivU, part); }

/// A pointer into a two-dimensional array.
struct Matrix {
  VectorBuilder* b;
  Value pointer;
  Value rowBytes;
  Value columnBytes;

  Value at(int64_t row, int64_t column) const { return down(b->i64(row), 1).right(b->i64(column), 1).pointer; }
  Matrix down(Value count, int64_t rows) const { return moved(count, (*b)(rowBytes)*rows); }
  Matrix right(Value count, int64_t columns) const { return moved(count, (*b)(columnBytes)*columns); }
  Matrix moved(Value count, Value bytes) const {
    return {b, b->addPtr(pointer, (*b)(count)*bytes, 1), rowBytes, columnBytes};
  }
};

Matrix matrixOf(VectorBuilder& b, Value pointer, const Buffer& buffer) {
  return {&b, pointer, b.i64(buffer.strides()[0]), b.i64(buffer.strides()[1])};
}

/// Keeps a block of sums in registers while it walks down a panel of B, which stays in the first-level cache for all
/// the blocks of a column. The padding of scratch rows makes that panel as good as a packed one.
class Product {
 public:
  /// `dot` holds the values of the function that is being built.
  Product(VectorBuilder& b, const Dot& dot, Value list, Value listed) : b_(b), dot_(dot), list_(list), listed_(listed) {
    const Type& sums = dot.into.type;
    const int depth = dot.b.type.shape[0];
    const int lanes = std::gcd(sums.shape[1], b.isa.vectorBytes / bytesOf(sums.element));
    vector_ = {sums.element, shapeOfLanes(lanes)};
    const bool isFlat = 4 * (sums.shape[0] + 1) + 2 <= b.isa.registers;
    const bool isShallow = depth * 4 * b.isa.vectorBytes <= kPanelBytes;
    // Rows at a distance that is not constant each take a register for their address.
    const bool hasFewRows = !dot.isTransposed && !b.fn.constantInt(dot.a.rowBytes);
    vectors_ = std::gcd(sums.shape[1] / lanes, isFlat || (b.isa.registers >= 32 && (isShallow || hasFewRows)) ? 4 : 2);
    // Beside the sums, registers hold a row of the panel, an element of A and, without fused instructions, a product.
    tall_ = !hasFewRows && (kBandRows + 1) * vectors_ + 2 <= b.isa.registers ? kBandRows : kBandRows / 2;
    // LLVM would regroup unrolled integer sums, and run out of registers.
    unrolled_ = isInt(sums.element) ? 1 : std::gcd(depth, b.isa.registers >= 32 ? 2 : 4);
    trips_ = wholeParts(b_(dot.depth), unrolled_);
  }

  void emit(const Matrix& a, const Matrix& right, const std::optional<Matrix>& c, const Matrix& into) {
    const int width = vectors_ * lanes();
    const Stacking rows = stackRows();
    const Expression panels = wholeParts(b_(dot_.columns), width);
    if (dot_.list) pace((b_(rows.tallBlocks) + rows.lowBlocks) * panels * trips_);
    b_.repeat(panels, {b_.i64(1)}, [&](Value panel, const Values& tripsBefore) {
      const Values start = startOfSums(right.right(panel, width));
      const auto stack = [&](Value first, Value count, int height, const Values& tripsSoFar) {
        return b_.repeat(count, tripsSoFar, [&](Value index, const Values& done) {
          const auto lowered = [&](const Matrix& matrix) { return matrix.down(first, 1).down(index, height); };
          const auto addend = c ? std::optional(lowered(c->right(panel, width))) : std::nullopt;
          block(height, lowered(a), right.right(panel, width), start, addend, lowered(into.right(panel, width)),
                done[0]);
          return Values{b_(done[0]) + trips_};
        });
      };
      return stack(b_(rows.tallBlocks) * tall_, rows.lowBlocks, rows.low,
                   stack(b_.i64(0), rows.tallBlocks, tall_, tripsBefore));
    });
  }

 private:
  struct Stacking {
    Value tallBlocks;
    Value lowBlocks;
    int low;  ///< Their height.
  };

  /// Low blocks have too few sums to hide the latency of an addition, so known rows get the tallest ones that add up.
  Stacking stackRows() const {
    const int rows = dot_.into.type.shape[0];
    for (int low = tall_ - 1; low > 4 && b_.fn.constantInt(dot_.rows) == rows; --low) {
      for (int count = 1; count < tall_ && count * low <= rows; ++count) {
        if ((rows - count * low) % tall_ == 0 && rows % tall_ != 0)
          return {b_.i64((rows - count * low) / tall_), b_.i64(count), low};
      }
    }
    const int low = std::gcd(rows, 4);
    const Expression used = wholeParts(b_(dot_.rows), low) * low;
    const Expression bands = rows < kBandRows ? used.like(0) : used.apply(Opcode::DivU, kBandRows);
    return {bands * (kBandRows / tall_), (used - bands * kBandRows).apply(Opcode::DivU, low), low};
  }

  int lanes() const { return static_cast<int>(vector_.size()); }

  /// Spreads the list's pieces over the trips, at a distance that is a power of two, so that branches are predicted.
  void pace(Expression trips) {
    const Value distance = trips.apply(Opcode::DivU, b_(listed_) + 1) | 1;
    const Value zeros =
        b_.instruction(Opcode::Compute, "@llvm.ctlz.i64", {distance, b_.boolean(true)}, {Scalar::I64})[0];
    distanceBits_ = (b_(zeros) ^ 63) & 63;
  }

  void fetchInTurn(Expression trip) {
    b_.ifThen((trip & ((trip.like(1) << distanceBits_) - 1)).equals(0), [&] {
      const Value entry = (trip >> distanceBits_).apply(Opcode::MinU, listed_);
      const Value piece = b_.load(Scalar::Ptr, b_.addPtr(list_, entry, 8));
      for (int at = 0; at < dot_.list->pieceBytes; at += kCacheLineBytes)
        b_.prefetch(b_.offset(piece, at), Cache::Second);
    });
  }

  /// One row of a block. It takes away what the bias of quads will add.
  Values startOfSums(const Matrix& panel) {
    Values sums(vectors_, b_.constant(vector_, 0));
    if (dot_.packing != Packing::Quads) return sums;
    const Expression bias = b_(b_.constant(vector_, kBiasOfQuads));
    sums = b_.repeat(dot_.depth, sums, [&](Value k, Values now) {
      for (int64_t i = 0; i < vectors_; ++i)
        now[i] = multiplyAdd(bias, b_.load(vector_, panel.down(k, 1).at(0, i * lanes())), now[i]);
      return now;
    });
    for (Value& sum : sums) sum = bias.like(0) - sum;
    return sums;
  }

  /// C is added last, by when it has arrived from the second-level cache. That also rounds long sums less.
  void block(int rows, const Matrix& a, const Matrix& panel, const Values& start, const std::optional<Matrix>& c,
             const Matrix& into, Value tripsBefore) {
    const int count = rows * vectors_;
    const auto placeIn = [&](const Matrix& matrix, int i) {
      return matrix.at(i / vectors_, int64_t{i % vectors_} * lanes());
    };
    for (int i = 0; i < count; ++i) {
      if (i % vectors_ * lanes() * bytesOf(vector_.element) % kCacheLineBytes == 0)
        b_.prefetch(placeIn(into, i), Cache::First);
    }
    Values sums;
    for (int row = 0; row < rows; ++row) sums.insert(sums.end(), start.begin(), start.end());
    sums = b_.repeat(trips_, sums, [&](Value trip, Values now) {
      // LLVM would sink the products past a later branch, and spill their factors.
      if (dot_.list) fetchInTurn(b_(tripsBefore) + trip);
      for (int k = 0; k < unrolled_; ++k)
        addOuterProduct(a.right(trip, unrolled_), panel.down(trip, unrolled_), k, now);
      return now;
    });
    for (int i = 0; i < count; ++i) {
      const Value total = c ? b_(sums[i]) + b_.load(vector_, placeIn(*c, i)) : sums[i];
      b_.store(placeIn(into, i), total);
    }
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
    if (dot_.packing == Packing::None) return isFloat(vector_.element) && b_.isa.hasFma() ? x.fma(y, sum) : x * y + sum;
    if (dot_.packing == Packing::Quads)
      return b_.instruction(Opcode::Compute, strf("@llvm.x86.avx512.vpdpbusd.{}", 32 * lanes()), {sum, x, y},
                            {vector_})[0];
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
  const Dot& dot_;
  Value list_;
  Value listed_;
  Type vector_;
  int vectors_;   ///< Side by side in a block.
  int tall_;      ///< The rows of most blocks.
  int unrolled_;  ///< The depth of one trip.
  Value trips_;   ///< Of one block.
  Value distanceBits_;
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
  const Value list = frame.addressOf(dot.list ? dot.list->buffer : dot.into);
  const Value listed = dot.list ? frame.b.load(Scalar::I64, list) : frame.b.i64(0);
  Values arguments{
      dot.a.pointer, frame.addressOf(dot.b), frame.addressOf(dot.c.value_or(dot.into)), frame.addressOf(dot.into), list,
      listed};
  // The function is built for those sizes that are constant.
  const Values sizes{dot.a.rowBytes, dot.depth, dot.rows, dot.columns};
  arguments.insert(arguments.end(), sizes.begin(), sizes.end());
  const Function& caller = frame.b.fn;
  const std::string plain = strf("dot_{}_{}x{}x{}{}{}_{}", nameOf(sums.element), join(sums.shape, "x"),
                                 dot.b.type.shape[0], factorsIn(dot.packing), dot.isTransposed ? "_transposed" : "",
                                 dot.c ? "_plus" : "", join(sizes, "_", [&](Value size) {
                                   return caller.constantBits(size) ? std::to_string(*caller.constantBits(size)) : "n";
                                 }));
  // With nothing listed, a function that fetches serves too, and saves compiling another.
  const std::string fetching = strf("{}_fetching{}", plain, dot.list ? dot.list->pieceBytes : kLargestPieceBytes);
  const std::string& name = dot.list || frame.b.canCall(fetching) ? fetching : plain;
  frame.b.call(name, arguments, {}, [&](VectorBuilder& b, const Values& in) {
    const auto size = [&](size_t i) {
      const auto known = caller.constantInt(sizes[i]);
      return known ? b.i64(*known) : in[in.size() - sizes.size() + i];
    };
    Dot own = dot;
    own.a = {in[0], size(0)};
    own.depth = size(1);
    own.rows = size(2);
    own.columns = size(3);
    const auto c = dot.c ? std::optional(matrixOf(b, in[2], *dot.c)) : std::nullopt;
    Matrix left{&b, in[0], own.a.rowBytes, b.i64(bytesOf(sums.element))};
    if (dot.isTransposed) std::swap(left.rowBytes, left.columnBytes);
    Product(b, own, in[4], in[5]).emit(left, matrixOf(b, in[1], dot.b), c, matrixOf(b, in[3], dot.into));
    return Values{};
  });
}

void emitTranspose(Frame& frame, const Buffer& from, const Values& used, const Attributes& order, const Buffer& into) {
  const Shape& shape = from.type.shape;
  const int columnAxis = innermostAxis(shape);
  const auto rowAxis = static_cast<int>(order[innermostAxis(into.type.shape)]);
  const std::vector<int64_t> fromStrides = from.strides();
  std::vector<int64_t> intoStrides(shape.size());
  for (size_t axis = 0; axis < order.size(); ++axis) intoStrides[order[axis]] = into.strides()[axis];

  const std::string name = strf("transpose_{}_{}_{}", nameOf(from.type.element), join(shape, "x"), join(order, "_"));
  Values arguments = used;
  arguments.insert(arguments.begin(), {frame.addressOf(from), frame.addressOf(into)});
  frame.b.call(name, arguments, {}, [&](VectorBuilder& b, const Values& in) {
    const int lanes = std::gcd(shape[rowAxis], b.isa.lanes);
    Shape strips = shape;
    strips[rowAxis] /= lanes;
    strips[columnAxis] /= kTransposeGroup;
    const std::function<void(size_t, const Matrix&, const Matrix&)> loopOver = [&](size_t axis, const Matrix& source,
                                                                                   const Matrix& target) {
      if (axis == shape.size()) return transposeStrip(b, source, target, from.type.element, lanes);
      const int stride = shape[axis] / strips[axis];
      b.times(strips[axis] == 1 ? b.i64(1) : wholeParts(b(in[2 + axis]), stride), [&](Value index) {
        const Matrix part = source.moved(index, b.i64(stride * fromStrides[axis]));
        loopOver(axis + 1, part, target.moved(index, b.i64(stride * intoStrides[axis])));
      });
    };
    loopOver(0, {&b, in[0], b.i64(fromStrides[rowAxis]), b.i64(0)},
             {&b, in[1], b.i64(intoStrides[columnAxis]), b.i64(0)});
    return Values{};
  });
}

}  // namespace tilework::cpu
