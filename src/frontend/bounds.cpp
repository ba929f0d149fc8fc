#include "frontend/bounds.h"

#include "frontend/operators.h"
#include "lang/convert.h"
#include "lang/shape.h"

namespace tilework::frontend {

using lang::DType;
using lang::Tile;

Bounds boundsOf(ir::Builder& b, const Range& range) {
  std::vector<Tile> tiles;
  for (const Object* bound : {&range.start, &range.stop, &range.step}) {
    tiles.push_back(lang::reshape(b, lang::toTile(b, asOperand(*bound).value()), {}));
  }
  Bounds bounds{{}, lang::promote(lang::promote(tiles[0].dtype, tiles[1].dtype), tiles[2].dtype)};
  bounds.index = bounds.counter.bits() < 32 || bounds.counter == DType::Int32 ? DType::Int32 : DType::Int64;
  for (size_t i = 0; i < tiles.size(); ++i) bounds.values[i] = lang::cast(b, tiles[i], bounds.index).id;
  return bounds;
}

void assertNonZero(ir::Builder& b, ir::Value step) {
  if (b.fn.constantInt(step).value_or(0) != 0) return;
  const ir::Value moves = b.compare(ir::Predicate::Ne, step, b.constant(b.fn.type(step), 0));
  b.fn[b.create(ir::Opcode::Assert, {moves})].text = "the loop's step is zero";
}

}  // namespace tilework::frontend
