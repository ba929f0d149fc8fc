// Gathers, tallies, prints and the user's own assembly.
#include <algorithm>

#include "gpu/lowering.h"
#include "gpu/sink.h"

namespace tilework::gpu {

using namespace ir;

/// The whole tile goes to scratch in row-major order, where each thread reads the elements that it wants.
void Lowering::lowerGather(OpId id, const Layout& layout) {
  const Op& op = tiles[id];
  const Scratch& scratch = schedule.scratches.at(id);
  const Scalar element = tiles.element(op.result());
  const Scalar integer = intOfBits(bitsOf(element));
  const Scalar stored = intOfBits(8 * bytesOf(element));
  const Value base = b.withConstant(Opcode::Add, sharedMemory(), scratch.offset);
  Values registers = valuesOf(op.operands[0]);
  for (Value& value : registers) value = b.cast(Opcode::ZExt, b.cast(Opcode::Bitcast, value, integer), stored);
  writeShared({scratch.exchange.shared, base}, scratch.from, registers, b.noneOf(thread, scratch.from.copyBits()));
  syncRole();

  const Shape& from = tiles.shape(op.operands[0]);
  const Shape& to = tiles.shape(op.result());
  const int axis = op.attr(0);
  const auto inner = static_cast<Bits>(elementCount({from.begin() + axis + 1, from.end()}));
  const auto offsetOfLine = [&](Bits index) {
    return (index / (inner * to[axis]) * (inner * from[axis]) + index % inner) * bytesOf(element);
  };
  std::vector<Bits> images = layout.threads();
  std::ranges::transform(images, images.begin(), offsetOfLine);
  const Value mine = b.add(base, b.spread(thread, images));
  const Values positions = valuesOf(op.operands[1]);
  Values picked;
  forEachSubset(layout.registers, [&](Bits index) {
    const Value along = b.withConstant(Opcode::Mul, positions[picked.size()], inner * bytesOf(element));
    const Value address = b.withConstant(Opcode::Add, b.add(mine, along), offsetOfLine(index));
    const Value bits = loadShared(Transfer::Vector, address, stored, 1)[0];
    picked.push_back(b.cast(Opcode::Bitcast, b.cast(Opcode::Trunc, bits, integer), element));
  });
  define(op.result(), std::move(picked));
}

void Lowering::countInShared(Value /*address*/, Value /*predicate*/) {
  internalError("this chip has no atomic sums in shared memory");
}

void Lowering::lowerTally(OpId id, const Layout& layout) {
  const Op& op = tiles[id];
  const Scratch& scratch = schedule.scratches.at(id);
  const SharedTile bins{scratch.exchange.shared, b.withConstant(Opcode::Add, sharedMemory(), scratch.offset)};
  Values counts(layout.registerCount(), b.i32(0));
  writeShared(bins, layout, counts, b.noneOf(thread, layout.copyBits()));
  syncRole();
  const Value isOwner = b.noneOf(thread, schedule.layouts.get(op.operands[0]).copyBits());
  for (const Value bin : valuesOf(op.operands[0])) {
    const Value exists = b.compare(Predicate::LtU, bin, b.i32(tiles.shape(op.result())[0]));
    countInShared(b.add(bins.base, b.withConstant(Opcode::Mul, bin, bytesOf(Scalar::I32))),
                  b.apply(Opcode::And, {isOwner, exists}));
  }
  syncRole();
  readShared(bins, layout, Scalar::I32, counts);
  define(op.result(), std::move(counts));
}

void Lowering::lowerPrint(const Op& op) {
  const Values operands = flatten(op.operands);
  b.ifThen(b.noneOf(thread, ~0U), [&] { b.fn[b.create(Opcode::Print, operands)].text = op.text; });
}

void Lowering::lowerAssembly(const Op& op, const Layout& layout) {
  std::vector<Type> types;
  for (const Value result : op.results) types.emplace_back(tiles.element(result));
  std::vector<Item> items = operandItems(op, layout).items;
  // Nothing is known of the memory that it reaches.
  const bool isPure = op.attr<bool>(0);
  if (!isPure) syncRole();
  for (Item& item : items) {
    Op& made = b.fn[isPure ? b.create(Opcode::Compute, item, types, {0})
                           : b.create(Opcode::Machine, item, types, attributes(0, Mobility::Fixed))];
    made.text = op.text;
    item = made.results;
  }
  if (!isPure) syncRole();
  defineItems(op, items);
}

}  // namespace tilework::gpu
