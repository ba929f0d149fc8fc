// Reductions and scans: first within each thread, then across lanes by shuffles, then across warps through scratch.
// Threads that hold copies of a result get it from one lane, or by steps that commute exactly, so their bits agree.
#include <algorithm>
#include <utility>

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

Lowering::Item Lowering::moveItem(const Item& item, const std::function<Value(Value)>& moveWord) {
  Item movedItem;
  for (const Value value : item) {
    const Scalar type = b.fn.element(value);
    const Scalar integer = intOfBits(bitsOf(type));
    const Value bits = b.cast(Opcode::Bitcast, value, integer);
    Value moved;
    if (integer == Scalar::I64) {
      const Values halves = b.unpack({bits}, Scalar::I32);
      moved = b.emit(Opcode::Pack, integer, {moveWord(halves[0]), moveWord(halves[1])});
    } else {
      moved = b.cast(Opcode::Trunc, moveWord(b.cast(Opcode::ZExt, bits, Scalar::I32)), integer);
    }
    movedItem.push_back(b.cast(Opcode::Bitcast, moved, type));
  }
  return movedItem;
}

Lowering::Item Lowering::shuffleItem(const Item& item, uint32_t laneBits) {
  return moveItem(item, [&](Value word) { return shuffleWord(word, laneBits); });
}

Lowering::Item Lowering::itemOfLane(const Item& item, Value lane) {
  return moveItem(item, [&](Value word) { return wordOfLane(word, lane); });
}

Value Lowering::laneWith(uint32_t bits, uint32_t values) {
  return b.withConstant(Opcode::Or, b.withConstant(Opcode::And, thread, (role().team.lanes - 1) & ~bits),
                        values & bits);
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

void Lowering::reduceWithinThreads(const Op& op, Bits axis, Partial& partial) {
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
}

/// With many items, the first steps *deal* them: each lane of a pair keeps half and hands over the others, so the work
/// halves with every step. The results are then fetched from the lanes in which they ended.
void Lowering::reduceAcrossLanes(const Op& op, Bits axis, Partial& partial, bool isLast) {
  constexpr size_t kFewestStepsToDeal = 3;
  constexpr size_t kFewestItemsToDeal = 4;
  const bool commutes = isCommutative(tiles, tiles[op.regions[0]]);
  std::vector<Bits> steps = split(unionOf(partial.layout.lanes) & axis);
  // Triton and PyTorch start with the farthest lanes, so sums over one warp round as theirs do.
  if (commutes) std::ranges::reverse(steps);
  std::vector<Item>& items = partial.items;
  const size_t count = items.size();
  const bool deals = steps.size() >= kFewestStepsToDeal && count >= kFewestItemsToDeal;
  std::vector<Bits> dealtTo;  // The lane bit for each of the upper bits of an item's number.
  uint32_t reduced = 0;
  for (const Bits bit : steps) {
    const uint32_t lane = threadBitOf(partial.layout.lanes, bit);
    reduced |= lane;
    if (const size_t half = items.size() / 2; deals && half > 0) {
      const Value keepsLower = b.noneOf(thread, lane);
      for (size_t i = 0; i < half; ++i) {
        const Item received = shuffleItem(selectItem(keepsLower, items[half + i], items[i]), lane);
        items[i] = combineItems(op, selectItem(keepsLower, items[i], items[half + i]), received);
      }
      items.resize(half);
      dealtTo.insert(dealtTo.begin(), lane);
    } else {
      for (Item& item : items) item = combineItems(op, item, shuffleItem(item, lane));
    }
  }
  partial.layout = without(partial.layout, unionOf(steps));
  if (!deals && (commutes || !isLast || steps.empty())) return;
  const std::vector<Item> held = std::exchange(items, {});
  for (size_t i = 0; i < count; ++i)
    items.push_back(itemOfLane(held[i % held.size()], laneWith(reduced, combine(dealtTo, i / held.size()))));
}

void Lowering::lowerReduce(OpId id, const Layout& layout) {
  const Op& op = tiles[id];
  const Bits axis = axisBits(tiles.shape(op.operands[0]), op.attr(0));
  Partial partial = operandItems(op, layout);
  if (schedule.scratches.contains(id)) {
    reduceWithinThreads(op, axis, partial);
    reduceAcrossLanes(op, axis, partial, false);
    partial = exchangeItems(id, partial);
  }
  reduceWithinThreads(op, axis, partial);
  reduceAcrossLanes(op, axis, partial, true);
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

/// In each step, the later half of a run of lanes takes what the last lane of the earlier half has so far.
Lowering::Item Lowering::scanAcrossLanes(const Op& op, Item item, const std::vector<Bits>& lanes, bool reverses) {
  uint32_t half = 0;
  for (const uint32_t lane : lanes) {
    const Value isLater = b.withConstant(Opcode::Xor, b.noneOf(thread, lane), reverses ? 0 : 1);
    const Item earlier = itemOfLane(item, laneWith(half | lane, reverses ? lane : half));
    item = selectItem(isLater, combineItems(op, earlier, item), item);
    half |= lane;
  }
  return item;
}

Lowering::Prefix Lowering::fromPreviousLane(const Item& item, const std::vector<Bits>& lanes, bool reverses) {
  std::vector<Bits> ranks(log2Of(role().team.lanes));
  for (size_t i = 0; i < lanes.size(); ++i) ranks[log2Of(lanes[i])] = 1U << i;
  const Value position = b.spread(thread, ranks);
  const Value previous = b.spread(b.withConstant(Opcode::Add, position, reverses ? 1 : -1), lanes);
  return {itemOfLane(item, b.apply(Opcode::Or, {laneWith(unionOf(lanes), 0), previous})),
          b.compare(Predicate::Ne, position, b.i32(reverses ? unionOf(ranks) : 0))};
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

  std::vector<Bits> lanes;
  for (const Bits bit : split(unionOf(layout.lanes) & axis)) lanes.push_back(threadBitOf(layout.lanes, bit));
  if (!lanes.empty()) {
    forEachSubset(chunks.registers, [&](Bits chunk) {
      const Item running = scanAcrossLanes(op, at(totals, chunk), lanes, reverses);
      at(totals, chunk) = itemOfLane(running, laneWith(unionOf(lanes), reverses ? 0 : ~0U));
      if (chunkBits == 0) {
        at(scanned, chunk) = running;
      } else {
        prefixOf(chunk) = fromPreviousLane(running, lanes, reverses);
      }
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
