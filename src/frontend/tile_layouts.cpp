#include "frontend/tile_layouts.h"

#include <algorithm>

#include "frontend/attributes.h"

namespace tilework::frontend {

using namespace ir;

namespace {

/// The values from which a result takes its layout.
Values sourcesOf(const Function& fn, const Op& op, Value result) {
  const ptrdiff_t index = std::ranges::find(op.results, result) - op.results.begin();
  switch (op.code) {
    case Opcode::For: return {op.operands[3 + index]};
    case Opcode::While:
    case Opcode::MmaWait: return {op.operands[index]};
    case Opcode::If: return {fn[op.regions[0]].yields[index], fn[op.regions[1]].yields[index]};
    case Opcode::Gather: return {op.operands[1]};
    case Opcode::Tally: return {};
    case Opcode::Dot:
    case Opcode::Multiply: return {op.operands[2]};
    default: return op.operands;
  }
}

bool changesAxes(Opcode code) {
  return code == Opcode::Reshape || code == Opcode::Transpose || code == Opcode::Join || code == Opcode::Split ||
         code == Opcode::Reduce;
}

}  // namespace

Object TileLayouts::of(Context& context, Value tile) {
  for (; isUsed_ && derived_ <= tile.index; ++derived_) {
    const Value next{derived_};
    if (context.b.fn.type(next).isTile() && named_.get(next).layout.is<None>()) named_[next] = derive(context, next);
  }
  return named_.get(tile).layout;
}

TileLayouts::Named TileLayouts::derive(Context& context, Value tile) const {
  const Function& fn = context.b.fn;
  const Op* op = fn.definer(tile);
  if (op == nullptr) return named_.get(initial_.get(tile));
  Named best;
  for (const Value source : sourcesOf(fn, *op, tile)) {
    if (Named named = named_.get(source); best.isOpen && !named.layout.is<None>()) best = std::move(named);
  }
  if (best.isOpen || !changesAxes(op->code)) return best;
  const Objects arguments{std::string(infoOf(op->code).name), tupleOf(fn.shape(op->operands[0])),
                          tupleOf(fn.shape(tile)), tupleOf(Shape(op->attrs.begin(), op->attrs.end()))};
  return {context.call(attribute(context, best.layout, "_after"), {arguments}), false};
}

}  // namespace tilework::frontend
