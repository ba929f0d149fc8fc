#include "lang/print.h"

#include "lang/convert.h"
#include "lang/gather.h"
#include "lang/shape.h"
#include "support/format.h"

namespace tilework::lang {
namespace {

using ir::Opcode;
using ir::Scalar;

struct Line {
  std::string format = "pid (%lld, %lld, %lld)";
  ir::Values operands;

  explicit Line(ir::Builder& b) {
    for (const int axis : {0, 1, 2}) {
      operands.push_back(b.resize(b.emit(Opcode::ProgramId, Scalar::I32, {}, {axis}), Scalar::I64));
    }
  }

  void addText(std::string_view text) {
    // A GPU's printf would end at a zero byte.
    for (const char c : text) format += c == '%' ? "%%" : c == '\0' ? "\\0" : std::string(1, c);
  }

  void addIndex(ir::Builder& b, ir::Value flat, const ir::Shape& shape) {
    int64_t inner = ir::elementCount(shape);
    const auto conversion = [&](int extent) {
      const ir::Value outer = b.withConstant(Opcode::DivU, flat, inner /= extent);
      operands.push_back(b.resize(b.withConstant(Opcode::RemU, outer, extent), Scalar::I64));
      return strf("%{}lld", std::to_string(extent - 1).size());
    };
    format += strf(" idx ({})", join(shape, ", ", conversion));
  }

  void addNumber(ir::Builder& b, const Tile& number, bool inHex) {
    const DType dtype = number.dtype;
    if (inHex || dtype.isPointer()) {
      format += strf("0x%0{}llx", 2 * dtype.bytes());
      operands.push_back(cast(b, bitcast(b, number, DType::integer(dtype.bits(), false)), DType::UInt64).id);
    } else {
      format += dtype.isFloat() ? "%f" : dtype.isSigned() ? "%lld" : "%llu";
      const Tile single = dtype.isFloat() && dtype.bits() < 32 ? cast(b, number, DType::Float32) : number;
      operands.push_back(cast(b, single, dtype.isFloat() ? DType::Float64 : DType::Int64).id);
    }
  }

  void emit(ir::Builder& b) const { b.fn[b.create(Opcode::Print, operands)].text = format + '\n'; }
};

}  // namespace

void print(ir::Builder& b, const std::string& label, const std::vector<Tile>& tiles, bool inHex) {
  if (tiles.empty()) {
    Line line(b);
    line.addText(" " + label);
    return line.emit(b);
  }
  const std::string name = label.substr(0, label.find_last_not_of(": ") + 1);
  for (size_t i = 0; i < tiles.size(); ++i) {
    const int size = static_cast<int>(tiles[i].size());
    const Tile flat = reshape(b, tiles[i], {size});
    b.forLoop(b.i32(0), b.i32(size), b.i32(1), {}, [&](ir::Value index, const ir::Values&) {
      Line line(b);
      line.addIndex(b, index, tiles[i].shape);
      line.addText(strf("{}{}: {}", name.empty() ? "" : " ", name, tiles.size() > 1 ? strf("(operand {}) ", i) : ""));
      line.addNumber(b, pick(b, flat, 0, {index, DType::Int32}), inHex);
      line.emit(b);
      return ir::Values{};
    });
  }
}

}  // namespace tilework::lang
