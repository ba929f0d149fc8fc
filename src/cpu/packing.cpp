#include "cpu/packing.h"

#include "cpu/shapes.h"
#include "ir/expression.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"

namespace tilework::cpu {
namespace {

using namespace ir;

Values equalParts(Builder& b, Value matrix, int axis, int count) {
  if (count == 1) return {matrix};
  Type half = b.fn.type(matrix);
  half.shape[axis] /= 2;
  Shape halves = half.shape;
  halves.insert(halves.begin() + axis, 2);
  const Value stacked = transposed(b, b.reshape(matrix, halves), axis == 0 ? Attributes{1, 2, 0} : Attributes{0, 2, 1});
  Values parts;
  for (const Value each : Values(b.fn[b.create(Opcode::Split, {stacked}, {half, half})].results))
    std::ranges::copy(equalParts(b, each, axis, count / 2), std::back_inserter(parts));
  return parts;
}

bool multipliesQuads(const Op& op) { return op.code == Opcode::Dot && op.attr<Packing>(0) == Packing::Quads; }

class Bias : public opt::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  /// Before a transposition, the work fuses with the packing.
  Value biased(Value tile) {
    const Op* source = fn.definer(tile, Opcode::Transpose);
    if (source != nullptr) return transposed(b, biased(source->operands[0]), source->attrs);
    return Expression(b, tile) ^ kBiasOfQuads;
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    if (!multipliesQuads(op)) return copy(id);
    Values operands = current(op.operands);
    operands[0] = biased(operands[0]);
    bind(op.result(), b.emit(Opcode::Dot, fn.type(op.result()), operands, op.attrs));
  }
};

}  // namespace

Packing packingFor(const Function& fn, const Op& dot, const Isa& isa) {
  const int depth = fn.shape(dot.operands[0])[1];
  if (!isInt(fn.element(dot.result())) || depth % 2 != 0 || fn.shape(dot.result())[1] % 4 != 0) return Packing::None;
  return isa.hasVnni && depth % 4 == 0 ? Packing::Quads : Packing::Pairs;
}

Value packed(Builder& b, Value matrix, int axis, Packing packing) {
  if (const Op* source = b.fn.definer(matrix, Opcode::Transpose))
    return transposed(b, packed(b, source->operands[0], 1 - axis, packing), source->attrs);
  const int bits = 32 / factorsIn(packing);
  const Values parts = equalParts(b, matrix, axis, factorsIn(packing));
  const auto widened = [&](Value part) { return Expression(b, part).cast(Opcode::SExt, Scalar::I32); };
  Value word = widened(parts.back()) << (32 - bits);
  for (int i = 0; i + 1 < std::ssize(parts); ++i) word = ((widened(parts[i]) & ((1 << bits) - 1)) << (i * bits)) | word;
  return word;
}

void biasQuads(Function& fn) {
  bool hasQuads = false;
  walk(fn, Function::bodyId(), [&](OpId id) { hasQuads |= multipliesQuads(fn[id]); });
  if (!hasQuads) return;
  Bias(fn).run();
  opt::hoistInvariants(fn);
  opt::removeDeadCode(fn);
}

}  // namespace tilework::cpu
