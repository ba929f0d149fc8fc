// What python/tilework/gluon builds on. It checks the user's arguments before they come here.
#include <algorithm>
#include <utility>

#include "frontend/attributes.h"
#include "frontend/call.h"
#include "frontend/operators.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::Tile;

ir::Opcode opcodeNamed(const std::string& name) {
  for (auto code = static_cast<int>(ir::Opcode::Allocate); code < ir::opcodeCount(); ++code) {
    if (ir::infoOf(static_cast<ir::Opcode>(code)).name == name) return static_cast<ir::Opcode>(code);
  }
  internalError("there is no op '{}'", name);
}

/// Takes a dtype or a block type for each result.
Object emit(const Call& call) {
  const ir::Opcode code = opcodeNamed(call.text("op"));
  ir::Values operands;
  for (const Tile& tile : call.tiles("operands")) operands.push_back(tile.id);
  std::vector<Tile> results;
  std::vector<ir::Type> types;
  for (const Object& type : itemsOf(call.context, call["results"])) {
    const auto* block = type.as<BlockType>();
    results.push_back(block != nullptr ? Tile{{}, block->element, block->shape} : Tile{{}, *type.as<lang::DType>()});
    types.push_back(results.back().type());
  }
  ir::Attributes attributes;
  for (const Object& item : itemsOf(call.context, call["attributes"])) {
    const auto* dtype = item.as<lang::DType>();
    attributes.push_back(dtype != nullptr ? static_cast<int64_t>(dtype->scalar()) : asInteger(call.b.fn, item).value());
  }
  const ir::OpId id = call.b.create(code, operands, types, attributes);
  ir::Op& op = call.b.fn[id];
  if (code == ir::Opcode::Allocate) op.attrs.push_back(id.index);
  Objects made;
  for (const Tile& result : results) made.emplace_back(result.with(op.results[made.size()]));
  return Object::tuple(std::move(made));
}

/// A new value for the tile, which has that layout. With `threads`, an NVIDIA GPU is held to it.
Object giveLayout(const Call& call) {
  const Tile tile = call.tile("tile");
  const bool pins = call.has("threads") && call.context.options.gpuCapability > 0;
  const ir::Value value = pins ? call.b.emit(ir::Opcode::Convert, tile.type(), {tile.id}, call.integers("threads"))
                               : call.b.emit(ir::Opcode::Reshape, tile.type(), {tile.id});
  call.context.layouts.name(value, call["layout"], call.flag("is_open"));
  return tile.with(value);
}

/// Takes pairs of a function and its arguments; the first runs on the kernel's own warps.
Object fork(const Call& call) {
  Context& context = call.context;
  if (context.isForked) userError("invalid-argument", "warp_specialize cannot be used inside another");
  const Objects parts = itemsOf(context, call["parts"]);
  const std::vector<int64_t> workers = call.integers("workers");
  const auto run = [&](size_t index) {
    const Objects part = itemsOf(context, parts[index]);
    return context.call(part[0], {itemsOf(context, part[1])});
  };
  const ir::Location location = call.b.location;
  const int ownWarps = context.numWarps;
  context.isForked = true;
  std::vector<ir::RegionId> regions;
  for (size_t i = 1; i < parts.size(); ++i) {
    const ir::Values given = valuesIn(parts[i]);
    if (std::ranges::any_of(given, [&](ir::Value value) { return call.b.fn.type(value).isTile(); }))
      userError("invalid-argument", "a worker runs on other warps, so it cannot take a tile; pass it in shared memory");
    context.numWarps = static_cast<int>(workers[2 * (i - 1)]);
    regions.push_back(call.b.makeRegion({}, [&](const ir::Values&) {
      run(i);
      return ir::Values{};
    }));
  }
  context.numWarps = ownWarps;
  call.b.location = location;
  if (!regions.empty()) call.b.fn[call.b.create(ir::Opcode::Fork, {}, {}, workers)].regions = regions;
  Object result = run(0);
  call.b.location = location;
  if (!regions.empty()) call.b.create(ir::Opcode::Rejoin, {});
  context.isForked = false;
  return result;
}

}  // namespace

Builtins explicitBuiltins() {
  return {
      {"_emit", "op operands attributes results", emit},
      {"_give_layout", "tile layout is_open threads", giveLayout},
      {"_layout_of", "tile",
       [](const Call& call) { return call.context.layouts.of(call.context, call.tile("tile").id); }},
      {"_fork", "parts workers", fork},
  };
}

}  // namespace tilework::frontend
