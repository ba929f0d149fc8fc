// MFMA and WMMA: D = A B + C, for 16x16 results. The places of the elements are those that AMD's Matrix Instruction
// Calculator gives for each instruction, with a lane's registers read as one array of elements.
#include <algorithm>
#include <array>

#include "sim/amd/context.h"

namespace tilework::sim::amd {
namespace {

using ir::Scalar;

constexpr int kSide = 16;
constexpr int kDeepest = 32;

struct Place {
  int lane;
  int element;
};

/// Of A[i][k], and of B[k][i].
template <int PerLane>
Place mfmaTerm(int i, int k) {
  return {16 * (k / PerLane) + i, k % PerLane};
}
/// The lane 16 further on must hold the same.
Place wmmaTerm(int i, int k) { return {i, k}; }

/// Of C[i][j] and D[i][j].
Place mfmaSum(int i, int j) { return {16 * (i / 4) + j, i % 4}; }
Place mfmaDoubleSum(int i, int j) { return {16 * (i % 4) + j, i / 4}; }
Place wmmaSum(int i, int j) { return {16 * i % 32 + j, i / 2}; }

struct MatrixOp {
  std::string_view name;
  int lanes;
  Scalar element;
  int depth;
  Place (*term)(int, int);
  Place (*sum)(int, int);
  uint64_t ignoredBits = 0;
};

constexpr auto kMatrixOps = std::to_array<MatrixOp>({
    {"mfma.f32.16x16x16f16", 64, Scalar::F16, 16, mfmaTerm<4>, mfmaSum},
    {"mfma.f32.16x16x16bf16.1k", 64, Scalar::BF16, 16, mfmaTerm<4>, mfmaSum},
    {"mfma.i32.16x16x16i8", 64, Scalar::I8, 16, mfmaTerm<4>, mfmaSum},
    {"mfma.i32.16x16x32.i8", 64, Scalar::I8, 32, mfmaTerm<8>, mfmaSum},
    {"mfma.f32.16x16x8.xf32", 64, Scalar::F32, 8, mfmaTerm<2>, mfmaSum, 0x1FFF},
    {"mfma.f32.16x16x4f32", 64, Scalar::F32, 4, mfmaTerm<1>, mfmaSum},
    {"mfma.f64.16x16x4f64", 64, Scalar::F64, 4, mfmaTerm<1>, mfmaDoubleSum},
    {"wmma.f32.16x16x16.f16.v8f32.v16f16", 32, Scalar::F16, 16, wmmaTerm, wmmaSum},
    {"wmma.f32.16x16x16.bf16.v8f32.v16i16", 32, Scalar::BF16, 16, wmmaTerm, wmmaSum},
    {"wmma.i32.16x16x16.iu8.v8i32.v4i32", 32, Scalar::I8, 16, wmmaTerm, wmmaSum},
});

using Matrix = std::array<std::array<double, kSide>, kDeepest>;  ///< By term.

/// Takes the intrinsic's operands in turn.
class Operands {
 public:
  Operands(const Context& context, const MatrixOp& op)
      : context_(context),
        op_(op),
        fn_(context.block.grid.code.function),
        values_(fn_[context.instruction.source].operands) {}

  bool areLeft() const { return taken_ < values_.size(); }
  uint64_t modifier() { return context_.input(take())[0]; }

  /// Gives the number of its first input.
  size_t take() {
    const size_t first = input_;
    input_ += fn_.type(values_[taken_++]).size();
    return first;
  }

  Matrix matrix() {
    const bool isSigned = fn_.element(values_[taken_]) != Scalar::I1 || modifier() != 0;
    const int bits = bitsOf(op_.element);
    const int perInput = bitsOf(fn_.element(values_[taken_])) / bits;
    const size_t first = take();
    Matrix matrix{};
    for (int k = 0; k < op_.depth; ++k) {
      for (int i = 0; i < kSide; ++i) {
        const auto [lane, element] = op_.term(i, k);
        const uint64_t* input = context_.input(first + element / perInput);
        if (op_.term == wmmaTerm && input[lane] != input[lane + kSide])
          context_.fault(lane, "sim-divergence", "the two halves of a wave give a WMMA different operands");
        const uint64_t code = truncateTo(op_.element, input[lane] >> element % perInput * bits) & ~op_.ignoredBits;
        matrix[k][i] = isFloat(op_.element) ? decodeFloat(op_.element, code)
                       : isSigned           ? static_cast<double>(signExtend(op_.element, code))
                                            : static_cast<double>(code);
      }
    }
    return matrix;
  }

 private:
  const Context& context_;
  const MatrixOp& op_;
  const ir::Function& fn_;
  const ir::Values& values_;
  size_t taken_ = 0;
  size_t input_ = 0;
};

void runMatrixOp(Context& context) {
  context.requireAllLanes();
  const MatrixOp& op = kMatrixOps[context.instruction.immediate];
  Operands operands(context, op);
  const Matrix a = operands.matrix();
  const Matrix b = operands.matrix();
  const size_t c = operands.take();
  while (operands.areLeft()) {
    if (operands.modifier() != 0) context.fault(0, "sim-unsupported", "broadcasts and clamping are not modelled");
  }
  const Scalar type = context.instruction.scalar.result;
  for (int i = 0; i < kSide; ++i) {
    std::array<double, kSide> row{};
    for (int k = 0; k < op.depth; ++k) {
      for (int j = 0; j < kSide; ++j) row[j] += a[k][i] * b[k][j];
    }
    for (int j = 0; j < kSide; ++j) {
      const auto [lane, element] = op.sum(i, j);
      const uint64_t before = context.input(c + element)[lane];
      context.result(element)[lane] = isFloat(type) ? encodeFloat(type, decodeFloat(type, before) + row[j])
                                                    : truncateTo(type, before + static_cast<int64_t>(row[j]));
    }
  }
}

}  // namespace

bool decodeMatrixOp(const ir::Op& op, Instruction& out, int lanes) {
  constexpr std::string_view kPrefix = "@llvm.amdgcn.";
  if (!op.text.starts_with(kPrefix)) return false;
  const auto* found = std::ranges::find(kMatrixOps, op.text.substr(kPrefix.size()), &MatrixOp::name);
  if (found == kMatrixOps.end() || found->lanes != lanes) return false;
  out.run = runMatrixOp;
  out.immediate = found - kMatrixOps.begin();
  return true;
}

}  // namespace tilework::sim::amd
