#include "interp/tiles.h"

#include <bit>
#include <cstring>

namespace tilework::interp {
namespace {

using namespace ir;

struct Loop {
  Operands in;
  uint64_t* out;
  size_t count;

  template <typename Rule>
  bool operator()(Rule rule) const {
    const auto [a, b, c] = in;
    uint64_t* const result = out;
    for (size_t i = 0, end = count; i < end; ++i) result[i] = rule(a[i], b[i], c[i]);
    return true;
  }
};

float asFloat(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
uint64_t asBits(float value) { return std::bit_cast<uint32_t>(value); }

/// The ops that dominate real kernels, without a dispatch for each element.
bool applyQuickly(const ScalarOp& op, const Loop& each) {
  using U = uint64_t;
  const U kept = truncateTo(op.result, ~U{0});
  const int unused = 64 - bitsOf(op.operand);
  const auto extend = [unused](U a) { return static_cast<int64_t>(a << unused) >> unused; };
  const bool single = op.result == Scalar::F32;
  switch (op.code) {
    case Opcode::Add: return each([kept](U a, U b, U) { return (a + b) & kept; });
    case Opcode::Sub: return each([kept](U a, U b, U) { return (a - b) & kept; });
    case Opcode::Mul: return each([kept](U a, U b, U) { return (a * b) & kept; });
    case Opcode::And: return each([](U a, U b, U) { return a & b; });
    case Opcode::Select: return each([](U a, U b, U c) { return a != 0 ? b : c; });
    case Opcode::SExt: return each([=](U a, U, U) { return extend(a) & kept; });
    case Opcode::AddPtr:
      return each([extend, bytes = static_cast<U>(op.attr)](U a, U b, U) { return a + extend(b) * bytes; });
    case Opcode::Cmp:
      return isInt(op.operand) && static_cast<Predicate>(op.attr) == Predicate::Lt &&
             each([=](U a, U b, U) { return static_cast<U>(extend(a) < extend(b)); });
    case Opcode::FAdd: return single && each([](U a, U b, U) { return asBits(asFloat(a) + asFloat(b)); });
    case Opcode::FSub: return single && each([](U a, U b, U) { return asBits(asFloat(a) - asFloat(b)); });
    case Opcode::FMul: return single && each([](U a, U b, U) { return asBits(asFloat(a) * asFloat(b)); });
    default: return false;
  }
}

uint64_t* copyAxis(const uint64_t* in, const int64_t* strides, const int* extents, size_t rank, uint64_t* out) {
  const int64_t stride = *strides;
  for (int i = 0, end = *extents; i < end; ++i, in += stride) {
    if (rank == 1) {
      *out++ = *in;
    } else {
      out = copyAxis(in, strides + 1, extents + 1, rank - 1, out);
    }
  }
  return out;
}

using Pair = double __attribute__((vector_size(16)));
constexpr size_t kColumnsAtOnce = 8;

/// With rows padded to `pitch`.
std::vector<double> decodeMatrix(const Type& type, const uint64_t* bits, size_t pitch) {
  std::vector<double> values(type.shape[0] * pitch);
  for (int row = 0; row < type.shape[0]; ++row) {
    for (int column = 0; column < type.shape[1]; ++column, ++bits) {
      values[row * pitch + column] =
          isInt(type.element) ? static_cast<double>(signExtend(type.element, *bits)) : decodeFloat(type.element, *bits);
    }
  }
  return values;
}

Pair pairAt(const double* values) {
  Pair pair;
  std::memcpy(&pair, values, sizeof pair);
  return pair;
}

void accumulateColumns(const double* row, const double* columns, size_t depth, size_t pitch, double* sums) {
  Pair first = pairAt(sums);
  Pair second = pairAt(sums + 2);
  Pair third = pairAt(sums + 4);
  Pair fourth = pairAt(sums + 6);
  for (size_t k = 0; k < depth; ++k, columns += pitch) {
    first += row[k] * pairAt(columns);
    second += row[k] * pairAt(columns + 2);
    third += row[k] * pairAt(columns + 4);
    fourth += row[k] * pairAt(columns + 6);
  }
  const std::array<Pair, 4> all{first, second, third, fourth};
  std::memcpy(sums, all.data(), sizeof all);
}

}  // namespace

void applyElementwise(const ScalarOp& op, const Operands& in, uint64_t* out, size_t count) {
  const Loop each{in, out, count};
  if (!applyQuickly(op, each)) each(op);
}

void copyStrided(const uint64_t* in, const std::vector<int64_t>& strides, const Shape& shape, uint64_t* out) {
  if (shape.empty()) {
    *out = *in;
  } else {
    copyAxis(in, strides.data(), shape.data(), shape.size(), out);
  }
}

void multiplyMatrices(const Function& fn, const Op& dot, const Operands& in, uint64_t* out) {
  const Type& result = fn.type(dot.result());
  const size_t depth = fn.shape(dot.operands[0])[1];
  const size_t width = result.shape[1];
  const size_t pitch = (width + kColumnsAtOnce - 1) / kColumnsAtOnce * kColumnsAtOnce;
  const std::vector<double> a = decodeMatrix(fn.type(dot.operands[0]), in[0], depth);
  const std::vector<double> b = decodeMatrix(fn.type(dot.operands[1]), in[1], pitch);
  std::vector<double> c = decodeMatrix(result, in[2], pitch);
  for (size_t row = 0; row < static_cast<size_t>(result.shape[0]); ++row) {
    double* sums = &c[row * pitch];
    for (size_t column = 0; column < width; column += kColumnsAtOnce) {
      accumulateColumns(&a[row * depth], &b[column], depth, pitch, sums + column);
    }
    for (size_t column = 0; column < width; ++column) {
      *out++ = isInt(result.element) ? truncateTo(result.element, static_cast<int64_t>(sums[column]))
                                     : encodeFloat(result.element, sums[column]);
    }
  }
}

}  // namespace tilework::interp
