// Builtins that make, convert and rearrange tiles.
#include "frontend/call.h"
#include "lang/convert.h"
#include "lang/gather.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::Promise;
using lang::Tile;

Object pairOf(const std::pair<Tile, Tile>& tiles) { return Object::tuple({tiles.first, tiles.second}); }

template <ir::Opcode code>
Object gridQuery(const Call& call) {
  const int64_t axis = call.integer("axis");
  if (axis < 0 || axis > 2) userError("invalid-axis", "the grid has axes 0, 1 and 2, not {}", axis);
  return Tile{call.b.emit(code, ir::Scalar::I32, {}, {axis}), lang::DType::Int32};
}

Object arange(const Call& call) { return lang::arange(call.b, call.integer("start"), call.integer("end")); }

Object full(const Call& call) {
  return lang::full(call.b, call.shape("shape"), call.operand("value"), call.dtype("dtype"));
}

Object zeros(const Call& call) { return lang::zeros(call.b, call.dtype("dtype"), call.shape("shape")); }

Object cast(const Call& call) {
  if (call.flag("bitcast")) return lang::bitcast(call.b, call.tile("input"), call.dtype("dtype"));
  std::optional<Rounding> rounding;
  if (const auto mode = call.choice("fp_downcast_rounding", {"rtne", "rtz"})) rounding = static_cast<Rounding>(*mode);
  return lang::cast(call.b, call.tile("input"), call.dtype("dtype"), rounding);
}

Object broadcast(const Call& call) {
  const Tile input = call.tile("input");
  return pairOf(lang::broadcast(call.b, input, call.tile("other")));
}

Object broadcastTo(const Call& call) { return lang::broadcastTo(call.b, call.tile("input"), call.shape("shape")); }

Object reshape(const Call& call) { return lang::reshape(call.b, call.tile("input"), call.shape("shape")); }

Object expandDims(const Call& call) { return lang::expandDims(call.b, call.tile("input"), call.integers("axis")); }

Object permute(const Call& call) { return lang::permute(call.b, call.tile("input"), call.integers("dims")); }

Object trans(const Call& call) {
  return call.integers("dims").empty() ? lang::transpose(call.b, call.tile("input")) : permute(call);
}

Object stack(const Call& call) {
  const Tile first = call.tile("a");
  return lang::stack(call.b, first, call.tile("b"));
}

Object gather(const Call& call) {
  const Tile source = call.tile("src");
  return lang::gather(call.b, source, call.tile("index"), call.integer("axis"));
}

/// For the prelude's `histogram`, which passes a line of int32.
Object tally(const Call& call) {
  const ir::Shape bins = lang::checkedShape({call.integer("bins")});
  const ir::Value counts = call.b.emit(ir::Opcode::Tally, {ir::Scalar::I32, bins}, {call.tile("values").id});
  return Tile{counts, lang::DType::Int32, bins};
}

template <Promise promise>
Object hint(const Call& call) {
  if (call["input"].is<lang::Literal>()) return call["input"];
  return lang::hint(call.b, call.tile("input"), promise, call.integers("values"));
}

}  // namespace

Builtins tileBuiltins() {
  return {
      {"program_id", "axis", gridQuery<ir::Opcode::ProgramId>},
      {"num_programs", "axis", gridQuery<ir::Opcode::NumPrograms>},
      {"arange", "start end", arange},
      {"full", "shape value dtype", full},
      {"zeros", "shape dtype", zeros},
      {"to_tensor", "x", [](const Call& call) -> Object { return call.tile("x"); }},
      {"cast", "input dtype fp_downcast_rounding? bitcast?", cast},
      {"broadcast", "input other", broadcast},
      {"broadcast_to", "input *shape", broadcastTo},
      {"reshape", "input *shape can_reorder?", reshape},
      {"view", "input *shape", reshape},
      {"expand_dims", "input axis", expandDims},
      {"permute", "input *dims", permute},
      {"trans", "input *dims", trans},
      {"join", "a b", stack},
      {"split", "a", [](const Call& call) { return pairOf(lang::split(call.b, call.tile("a"))); }},
      {"gather", "src index axis", gather},
      {"tally", "values bins", tally},
      {"multiple_of", "input values", hint<Promise::Divisor>},
      {"max_contiguous", "input values", hint<Promise::Contiguous>},
      {"max_constancy", "input values", hint<Promise::Constant>},
  };
}

}  // namespace tilework::frontend
