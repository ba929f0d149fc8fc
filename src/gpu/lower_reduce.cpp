// Reductions and scans: first within each thread, then across lanes by shuffles, then across warps through scratch.
// Threads that hold copies of a result compute it from the same operands in the same order, so their bits agree.
#include <algorithm>

#include "gpu/lowering.h"

namespace tilework::gpu {

using namespace ir;

namespace {

Layout without(const Layout& layout, Bits bits) {
  return layout.renamed([&](Bits bit) { return bit & ~bits; });
}

/// Whether each result is one commutative op on the matching pair of arguments.
bool isCommutative(const Function& fn, const Region& combiner) {
  const size_t count = combiner.yields.size();
  for (size_t i = 0; i < count; ++i) {
    const Op* op = fn.definer(combiner.yields[i]);
    const Values pair{combiner.args[i], combiner.args[i + count]};
    if (op == nullptr || !has(op->code, kCommutative) || !std::ranges::is_permutation(op->operands, pair)) return false;
  }
  return true;
}

uint32_t threadBitOf(const std::vector<Bits>& images, Bits bit) {
  return 1U << (std::ranges::find(images, bit) - images.begin());
}

}  // namespace

Lowering::Partial Lowering::operandItems(const Op& op, const Layout& layout) {
  Partial partial{layout, std::vector<Item>(layout.registerCount())};
  for (const Value operand : op.operands) {
    const Values registers = valuesOf(operand);
    for (size_t i = 0; i < registers.size(); ++i) partial.items[i].push_back(registers[i]);
  }
  return partial;
}

void Lowering::defineItems(const Op& op, const std::vector<Item>& items) {
  for (size_t result = 0; result < op.results.size(); ++result) {
    Values registers;
    for (const Item& item : items) registers.push_back(item[result]);
    define(op.results[result], std::move(registers));
  }
}

Lowering::Item Lowering::combineItems(const Op& op, const Item& earlier, const Item& later) {
  Values arguments = earlier;
  arguments.insert(arguments.end(), later.begin(), later.end());
  Item combined = lowerRegion(op.regions[0], arguments);
  b.location = op.location;
  return combined;
}

Lowering::Item Lowering::selectItem(Value condition, const Item& a, const Item& other) {
  Item chosen;
  for (size_t i = 0; i < a.size(); ++i) chosen.push_back(b.select(condition, a[i], other[i]));
  return chosen;
}

Lowering::Item Lowering::shuffleItem(const Item& item, uint32_t laneBits) {
  Item shuffled;
  for (const Value value : item) {
    const Scalar type = b.fn.element(value);
    const Scalar integer = intOfBits(bitsOf(type));
    const Value bits = b.cast(Opcode::Bitcast, value, integer);
    Value moved;
    if (integer == Scalar::I64) {
      const Values halves = b.unpack({bits}, Scalar::I32);
      moved = b.emit(Opcode::Pack, integer, {shuffleWord(halves[0], laneBits), shuffleWord(halves[1], laneBits)});
    } else {
      moved = b.cast(Opcode::Trunc, shuffleWord(b.cast(Opcode::ZExt, bits, Scalar::I32), laneBits), integer);
    }
    shuffled.push_back(b.cast(Opcode::Bitcast, moved, type));
  }
  return shuffled;
}

Lowering::Partial Lowering::exchangeItems(OpId id, const Partial& partial) {
  std::vector<Values> byOperand(partial.items[0].size());
  for (const Item& item : partial.items) {
    for (size_t i = 0; i < item.size(); ++i) byOperand[i].push_back(item[i]);
  }
  const Layout& to = schedule.scratches.at(id).to;
  Partial moved{to, std::vector<Item>(to.registerCount())};
  for (const Values& registers : exchange(id, std::move(byOperand))) {
    for (size_t i = 0; i < registers.size(); ++i) moved.items[i].push_back(registers[i]);
  }
  return moved;
}

void Lowering::reduceWithinWarps(const Op& op, Bits axis, Partial& partial) {
  // In a short chain every addition can absorb the multiplication before it; in a tree only half can.
  constexpr int kChainBits = 3;
  const bool chains = tiles.definer(tiles[op.regions[0]].yields[0], Opcode::FAdd) != nullptr &&
                      b.fn.definer(partial.items[0][0], Opcode::FMul) != nullptr;
  for (bool isFirst = true; (partial.layout.registers & axis) != 0; isFirst = false) {
    std::vector<Bits> bits = split(partial.layout.registers & axis);
    bits.resize(std::min<size_t>(bits.size(), isFirst && chains ? kChainBits : 1));
    Partial fewer{without(partial.layout, unionOf(bits)), {}};
    forEachSubset(fewer.layout.registers, [&](Bits index) {
      Item total;
      forEachSubset(unionOf(bits), [&](Bits link) {
        const Item& next = partial.items[partial.layout.registerOf(index | link)];
        total = link == 0 ? next : combineItems(op, total, next);
      });
      fewer.items.push_back(std::move(total));
    });
    partial = std::move(fewer);
  }
  const bool commutes = isCommutative(tiles, tiles[op.regions[0]]);
  std::vector<Bits> acrossLanes = split(unionOf(partial.layout.lanes) & axis);
  // Triton and PyTorch start with the farthest lanes, so sums over one warp round as theirs do.
  if (commutes) std::ranges::reverse(acrossLanes);
  for (const Bits bit : acrossLanes) {
    const uint32_t lane = threadBitOf(partial.layout.lanes, bit);
    const Value isEarlier = commutes ? b.boolean(true) : b.noneOf(thread, lane);
    for (Item& item : partial.items) {
      const Item other = shuffleItem(item, lane);
      item = combineItems(op, selectItem(isEarlier, item, other), selectItem(isEarlier, other, item));
    }
    partial.layout = without(partial.layout, bit);
  }
}

void Lowering::lowerReduce(OpId id, const Layout& layout) {
  const Op& op = tiles[id];
  const Bits axis = axisBits(tiles.shape(op.operands[0]), op.attr(0));
  Partial partial = operandItems(op, layout);
  reduceWithinWarps(op, axis, partial);
  if (schedule.scratches.contains(id)) {
    partial = exchangeItems(id, partial);
    reduceWithinWarps(op, axis, partial);
  }
  defineItems(op, partial.items);
}

/// Puts `earlier` in front of what precedes a chunk so far, in the threads where it `applies`.
void Lowering::extendPrefix(const Op& op, Prefix& prefix, const Item& earlier, Value applies) {
  if (prefix.item.empty()) {
    prefix = {earlier, applies};
    return;
  }
  const Item joined = selectItem(prefix.exists, combineItems(op, earlier, prefix.item), earlier);
  prefix = {selectItem(applies, joined, prefix.item), b.apply(Opcode::Or, {prefix.exists, applies})};
}

/// A chunk is a thread's run of neighbours along the axis. Chunks are scanned alone; then what precedes each is built
/// from ever larger neighbours, and combined into its elements once. A reverse scan complements the positions.
void Lowering::lowerScan(OpId id, const Layout& layout) {
  const Op& op = tiles[id];
  const Bits axis = axisBits(tiles.shape(op.operands[0]), op.attr(0));
  const bool reverses = op.attr<bool>(1);
  const Bits flip = reverses ? axis : 0;
  const Bits threadBits = unionOf(layout.threads()) & axis;
  const Bits chunkBits = axis & ((threadBits & -threadBits) - 1);
  const Bits laterChunks = layout.registers & axis & ~chunkBits;
  const auto at = [&](Partial& partial, Bits index) -> Item& {
    return partial.items[partial.layout.registerOf(index ^ flip)];
  };

  Partial scanned = operandItems(op, layout);
  Partial totals{without(layout, chunkBits), {}};
  const Layout chunks = totals.layout;
  totals.items.resize(chunks.registerCount());
  std::vector<Prefix> prefixes(chunks.registerCount());
  const auto prefixOf = [&](Bits chunk) -> Prefix& { return prefixes[chunks.registerOf(chunk)]; };
  forEachSubset(chunks.registers, [&](Bits chunk) {
    Item& total = at(totals, chunk);
    forEachSubset(chunkBits, [&](Bits inside) {
      Item& item = at(scanned, chunk | inside);
      total = item = inside == 0 ? item : combineItems(op, total, item);
    });
  });

  for (const Bits bit : split(unionOf(layout.lanes) & axis)) {
    const uint32_t lane = threadBitOf(layout.lanes, bit);
    const Value isLater = b.withConstant(Opcode::Xor, b.noneOf(thread, lane), reverses ? 0 : 1);
    forEachSubset(chunks.registers, [&](Bits chunk) {
      Item& total = at(totals, chunk);
      const Item other = shuffleItem(total, lane);
      extendPrefix(op, prefixOf(chunk), other, isLater);
      total = combineItems(op, selectItem(isLater, other, total), selectItem(isLater, total, other));
    });
  }

  // Every thread now gets the totals of all warps, and walks them and its own later chunks in order.
  const Bits warpBits = unionOf(layout.warps) & axis;
  if (warpBits != 0) totals = exchangeItems(id, totals);
  const Value myWarp =
      b.withConstant(Opcode::And, b.withConstant(Opcode::Xor, b.spread(warp, layout.warps), flip), warpBits);
  forEachSubset(chunks.registers & ~laterChunks, [&](Bits line) {
    Item running;
    forEachSubset(laterChunks, [&](Bits later) {
      Prefix before{running, b.boolean(true)};
      forEachSubset(warpBits, [&](Bits earlierWarp) {
        const Item& total = at(totals, line | later | earlierWarp);
        running = running.empty() ? total : combineItems(op, running, total);
        if (earlierWarp == warpBits) return;
        const Value follows = b.compare(Predicate::GtU, myWarp, b.i32(earlierWarp));
        before = before.item.empty() ? Prefix{running, follows}
                                     : Prefix{selectItem(follows, running, before.item), before.exists};
      });
      if (!before.item.empty()) extendPrefix(op, prefixOf(line | later), before.item, before.exists);
    });
  });

  forEachSubset(layout.registers, [&](Bits index) {
    const Prefix& prefix = prefixOf(index);
    Item& item = at(scanned, index);
    if (!prefix.item.empty()) item = selectItem(prefix.exists, combineItems(op, prefix.item, item), item);
  });
  defineItems(op, scanned.items);
}

}  // namespace tilework::gpu
