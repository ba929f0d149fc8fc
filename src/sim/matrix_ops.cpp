// The warp-wide matrix instructions: ldmatrix, stmatrix, movmatrix and mma.
#include <bit>
#include <cmath>
#include <cstring>

#include "sim/decoder.h"
#include "sim/tensor_core.h"

namespace tilework::sim {
namespace {

constexpr uint32_t kTransposes = 1;
constexpr uint32_t kSaturates = 2;

constexpr int kSide = 8;
using Row = std::array<uint16_t, kSide>;
using Matrix = std::array<Row, kSide>;

/// A lane holds two neighbours of row l / 4, or of that column when transposed.
uint16_t& elementOf(Matrix& matrix, int lane, int half, bool transposed) {
  const int row = lane / 4;
  const int column = lane % 4 * 2 + half;
  return transposed ? matrix[column][row] : matrix[row][column];
}

void distribute(Matrix& matrix, Register& fragments, bool transposed) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    fragments[lane] = elementOf(matrix, lane, 0, transposed) | uint64_t{elementOf(matrix, lane, 1, transposed)} << 16;
  }
}

Matrix collect(const Register& fragments, bool transposed) {
  Matrix matrix;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    elementOf(matrix, lane, 0, transposed) = static_cast<uint16_t>(fragments[lane]);
    elementOf(matrix, lane, 1, transposed) = static_cast<uint16_t>(fragments[lane] >> 16);
  }
  return matrix;
}

/// Lane 8i + r gives the address of row r of matrix i.
Location rowLocation(const Context& context, int lane) {
  const Location location = context.location(0, lane);
  if (location.space != Space::Shared) context.fault(lane, "sim-out-of-range", "a matrix must be in shared memory");
  context.requireAligned(location, sizeof(Row), lane);
  return location;
}

Step runLoadMatrix(Context& context) {
  const int count = static_cast<int>(context.instruction.results.size());
  std::array<Matrix, 4> matrices;
  for (int lane = 0; lane < count * kSide; ++lane) {
    const std::byte* row = context.access(rowLocation(context, lane), sizeof(Row), AccessKind::MatrixLoad, lane);
    std::memcpy(&matrices[lane / kSide][lane % kSide], row, sizeof(Row));
  }
  for (int index = 0; index < count; ++index) {
    distribute(matrices[index], context.result(index), context.instruction.has(kTransposes));
  }
  return Step::Done;
}

Step runStoreMatrix(Context& context) {
  for (int index = 0; index < static_cast<int>(context.instruction.inputs.size()); ++index) {
    const Matrix matrix = collect(context.input(index), context.instruction.has(kTransposes));
    for (int row = 0, lane = index * kSide; row < kSide; ++row, ++lane) {
      context.store(rowLocation(context, lane), sizeof(Row), AccessKind::MatrixStore, lane, &matrix[row]);
    }
  }
  return Step::Done;
}

Step runMoveMatrix(Context& context) {
  Matrix matrix = collect(context.input(0), false);
  distribute(matrix, context.result(0), true);
  return Step::Done;
}

/// `immediate` is the number of B's registers; A has twice as many.
Step runMma(Context& context) {
  const Instruction& in = context.instruction;
  const size_t count = in.immediate;
  WarpProduct product(context);
  product.setAFromInputs(0, 2 * count);
  product.setBFromInputs(2 * count, count);
  const int depth = static_cast<int>(count) * 16 / in.sourceType.bytes();
  product.accumulate(kSide, depth, 1, &in.inputs[3 * count], in.has(kSaturates));
  return Step::Done;
}

/// Turing's m8n8k16. Lane 4g + t holds four terms of row g of A and of column g of B, and columns 2t and 2t + 1 of C's
/// row g.
Step runSmallMma(Context& context) {
  const Register a = context.input(0);
  const Register b = context.input(1);
  const std::array<Register, 2> c{context.input(2), context.input(3)};
  const auto term = [](const Register& operand, int group, int k) {
    return static_cast<int8_t>(operand[4 * group + k / 4] >> 8 * (k % 4));
  };
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (const int half : {0, 1}) {
      auto sum = static_cast<uint32_t>(c[half][lane]);
      for (int k = 0; k < 2 * kSide; ++k) sum += term(a, lane / 4, k) * term(b, lane % 4 * 2 + half, k);
      context.result(half)[lane] = sum;
    }
  }
  return Step::Done;
}

/// m8n8k4 and m16n8k4. Lane 4g + t holds term t of column g of B and of rows g and g + 8 of A, and C as above.
Step runDoubleMma(Context& context) {
  const size_t rows = context.instruction.results.size() / 2;
  std::vector<Register> inputs;
  inputs.reserve(3 * rows + 1);
  for (size_t i = 0; i <= 3 * rows; ++i) inputs.push_back(context.input(i));
  const auto at = [&](size_t input, int lane) { return std::bit_cast<double>(inputs[input][lane]); };
  for (size_t i = 0; i < 2 * rows; ++i) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const int column = lane % 4 * 2 + static_cast<int>(i % 2);
      double sum = at(rows + 1 + i, lane);
      for (int k = 0; k < 4; ++k) sum = std::fma(at(i / 2, lane / 4 * 4 + k), at(rows, 4 * column + k), sum);
      context.result(i)[lane] = std::bit_cast<uint64_t>(sum);
    }
  }
  return Step::Done;
}

void decodeDoubleMma(Decoder& decoder) {
  const size_t rows = 1 + decoder.requireOneOf({"m8n8k4", "m16n8k4"});
  for (const char* modifier : {"row", "col", "f64", "f64"}) decoder.requireOneOf({modifier});
  const auto type = decoder.takeType();
  decoder.out().run = runDoubleMma;
  decoder.expectOperands(4);
  if (decoder.addResults(0) != 2 * rows || decoder.addInputs(1, type) != rows || decoder.addInputs(2, type) != 1 ||
      decoder.addInputs(3, type) != 2 * rows) {
    decoder.malformed("a fragment has the wrong number of registers");
  }
}

void decodeMma(Decoder& decoder) {
  if (decoder.take("f64")) return decodeDoubleMma(decoder);
  if (decoder.take("m8n8k16")) {
    for (const char* modifier : {"row", "col", "s32", "s8", "s8", "s32"}) decoder.requireOneOf({modifier});
    decoder.out().run = runSmallMma;
    decoder.expectOperands(4);
    if (decoder.addResults(0) != 2 || decoder.addInputs(1, kB32) != 1 || decoder.addInputs(2, kB32) != 1 ||
        decoder.addInputs(3, kB32) != 2) {
      decoder.malformed("a fragment has the wrong number of registers");
    }
    return;
  }
  Instruction& out = decoder.out();
  const MatrixShape shape = takeShapeAndTypes(decoder);
  const int depthBytes = shape.depth * out.sourceType.bytes();
  if (shape.rows != WarpProduct::kRows || shape.columns != kSide || (depthBytes != 16 && depthBytes != 32)) {
    decoder.unsupported("mma of this shape");
  }
  if (decoder.takeType().format != out.type.format) decoder.unsupported("mma whose C and D differ in type");
  decoder.requireOneOf({"row"});
  decoder.requireOneOf({"col"});
  decoder.takeFlag("satfinite", kSaturates);
  out.run = runMma;
  out.immediate = depthBytes / 16;
  const size_t accumulators = out.type.bytes();
  decoder.expectOperands(4);
  if (decoder.addResults(0) != accumulators || decoder.addInputs(1, kB32) != size_t{2} * out.immediate ||
      decoder.addInputs(2, kB32) != out.immediate || decoder.addInputs(3, out.type) != accumulators) {
    decoder.malformed("a fragment has the wrong number of registers");
  }
}

void decodeTransfer(Decoder& decoder) {
  Instruction& out = decoder.out();
  decoder.requireOneOf({"m8n8"});
  decoder.requireOneOf({"b16"});
  decoder.takeFlag("trans", kTransposes);
  if (decoder.opcode() == "movmatrix") {
    out.run = runMoveMatrix;
    decoder.addScalarOperands({kB32});
    return;
  }
  const bool loads = decoder.opcode() == "ldmatrix";
  const size_t count = 1U << decoder.requireOneOf({"x1", "x2", "x4"});
  out.run = loads ? runLoadMatrix : runStoreMatrix;
  decoder.expectOperands(2);
  decoder.addAddress(loads ? 1 : 0, decoder.takeSpace());
  if ((loads ? decoder.addResults(0) : decoder.addInputs(1, kB32)) != count) {
    decoder.malformed(strf("expected {} registers", count));
  }
}

}  // namespace

bool decodeMatrix(Decoder& decoder) {
  const std::string_view opcode = decoder.opcode();
  if (opcode == "mma") {
    decodeMma(decoder);
  } else if (opcode == "ldmatrix" || opcode == "stmatrix" || opcode == "movmatrix") {
    decodeTransfer(decoder);
  } else {
    return false;
  }
  decoder.requireOneOf({"sync"});
  decoder.requireOneOf({"aligned"});
  decoder.out().convergence = Convergence::Warp;
  return true;
}

}  // namespace tilework::sim
