#include "sim/tensor_core.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>

#include "sim/decoder.h"

namespace tilework::sim {
namespace {

using Floats = float __attribute__((vector_size(16)));

template <Format Narrow, int Bits>
const float* valueTable() {
  static const std::vector<float> table = [] {
    std::vector<float> values(size_t{1} << Bits);
    for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = static_cast<float>(floatValue(bits, Narrow));
    return values;
  }();
  return table.data();
}

template <typename Element, typename Widen>
void widenEach(const void* data, int bytes, float* out, int stride, Widen widen) {
  for (size_t at = 0; at < static_cast<size_t>(bytes); at += sizeof(Element), out += stride) {
    Element element;
    std::memcpy(&element, static_cast<const std::byte*>(data) + at, sizeof(Element));
    *out = widen(element);
  }
}

void widen(Format format, const void* data, int bytes, float* out, int stride) {
  const auto lookUp = [](const float* table) { return [table](size_t bits) { return table[bits]; }; };
  const auto convert = [](int value) { return static_cast<float>(value); };
  switch (format) {
    case Format::BF16:
      return widenEach<uint16_t>(data, bytes, out, stride,
                                 [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    case Format::TF32:
      return widenEach<uint32_t>(data, bytes, out, stride,
                                 [](uint32_t bits) { return std::bit_cast<float>(bits & 0xFFFFE000); });
    case Format::F16: return widenEach<uint16_t>(data, bytes, out, stride, lookUp(valueTable<Format::F16, 16>()));
    case Format::E4M3: return widenEach<uint8_t>(data, bytes, out, stride, lookUp(valueTable<Format::E4M3, 8>()));
    case Format::E5M2: return widenEach<uint8_t>(data, bytes, out, stride, lookUp(valueTable<Format::E5M2, 8>()));
    case Format::Signed: return widenEach<int8_t>(data, bytes, out, stride, convert);
    default: return widenEach<uint8_t>(data, bytes, out, stride, convert);
  }
}

uint64_t added(Format format, uint64_t addend, float product, bool saturates) {
  if (format == Format::F32)
    return std::bit_cast<uint32_t>(std::bit_cast<float>(static_cast<uint32_t>(addend)) + product);
  if (format == Format::F16) return floatBits(floatValue(addend, format) + product, format);
  const int64_t sum = signExtended(addend, 32) + static_cast<int64_t>(product);
  return saturates ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum;
}

bool canMultiply(Type d, Type a, Type b) {
  if (a.bits != b.bits || a.count != 1 || b.count != 1 || d.count != 1) return false;
  if (!a.isFloat()) return !b.isFloat() && a.bits == 8 && d.isSigned() && d.bits == 32;
  if (a.format < Format::TF32 || !b.isFloat() || (a.bits > 8 && a.format != b.format)) return false;
  return d.format == Format::F32 || (d.format == Format::F16 && a.format != Format::BF16 && a.format != Format::TF32);
}

}  // namespace

void WarpProduct::setA(int row, int k, const void* data, int bytes, bool transposed) {
  widen(context_.instruction.sourceType.format, data, bytes, &a_[k * kRows + row], transposed ? 1 : kRows);
}

void WarpProduct::setB(int column, int k, const void* data, int bytes, bool transposed) {
  widen(context_.instruction.secondSourceType.format, data, bytes, &b_[column * kMaxDepth + k],
        transposed ? kMaxDepth : 1);
}

/// A register holds 4 bytes along K, and a group of lanes 16. A's registers alternate between rows g and g + 8.
void WarpProduct::setAFromInputs(size_t first, size_t count) {
  const int elementBytes = context_.instruction.sourceType.bytes();
  for (int index = 0; index < static_cast<int>(count); ++index) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const int k = (index / 2 * 16 + lane % 4 * 4) / elementBytes;
      setA(lane / 4 + index % 2 * 8, k, &context_.input(first + index)[lane], 4);
    }
  }
}

void WarpProduct::setBFromInputs(size_t first, size_t count) {
  const int elementBytes = context_.instruction.secondSourceType.bytes();
  for (int index = 0; index < static_cast<int>(count); ++index) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      setB(lane / 4, (index * 16 + lane % 4 * 4) / elementBytes, &context_.input(first + index)[lane], 4);
    }
  }
}

std::array<float, WarpProduct::kRows> WarpProduct::column(int index, int depth) const {
  Floats first{};
  Floats second{};
  Floats third{};
  Floats fourth{};
  const auto* a = reinterpret_cast<const Floats*>(a_.data());
  for (int k = 0; k < depth; ++k, a += 4) {
    const float b = b_[index * kMaxDepth + k];
    first += a[0] * b;
    second += a[1] * b;
    third += a[2] * b;
    fourth += a[3] * b;
  }
  const Floats all[] = {first, second, third, fourth};
  return std::bit_cast<std::array<float, kRows>>(all);
}

/// Of each 8 columns, a lane holds two neighbours in row g and then the same two in row g + 8.
void WarpProduct::accumulate(int columns, int depth, float scale, const Reg* addends, bool saturates) const {
  const Format format = context_.instruction.type.format;
  const size_t registersPerPair = format == Format::F16 ? 1 : 2;
  for (int left = 0; left < columns; left += 2) {
    const std::array pair{column(left, depth), column(left + 1, depth)};
    for (int half = 0; half < 2; ++half) {
      for (size_t part = 0; part < registersPerPair; ++part) {
        const size_t index = (left / 8 * 2 + half) * registersPerPair + part;
        const Register& addend = context_.warp.registers[addends != nullptr ? addends[index] : kZero];
        Register& result = context_.result(index);
        for (int row = half * 8, lane = left % 8 / 2; lane < kWarpSize; ++row, lane += 4) {
          uint64_t sum = added(format, addend[lane], scale * pair[part][row], saturates);
          if (format == Format::F16) sum |= added(format, addend[lane] >> 16, scale * pair[1][row], saturates) << 16;
          result[lane] = sum;
        }
      }
    }
  }
}

MatrixShape takeShapeAndTypes(Decoder& decoder) {
  MatrixShape shape;
  const std::string word(decoder.takeStartingWith("m").value_or(""));
  if (std::sscanf(word.c_str(), "m%3dn%3dk%3d", &shape.rows, &shape.columns, &shape.depth) != 3) {
    decoder.malformed("expected a shape such as .m16n8k16");
  }
  Instruction& out = decoder.out();
  out.type = decoder.takeType();
  out.sourceType = decoder.takeType();
  out.secondSourceType = decoder.takeType();
  if (!canMultiply(out.type, out.sourceType, out.secondSourceType)) decoder.unsupported("a product of these types");
  return shape;
}

}  // namespace tilework::sim
