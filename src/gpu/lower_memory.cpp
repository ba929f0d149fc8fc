// Global accesses, and moving tiles through shared memory.
#include <algorithm>
#include <map>
#include <utility>

#include "analysis/views.h"
#include "gpu/access_layout.h"
#include "gpu/lowering.h"
#include "gpu/scratch.h"
#include "ir/expression.h"

namespace tilework::gpu {

using namespace ir;

namespace {

/// The registers that one instruction covers: those at `first`, varied in the bits of `vector`.
std::vector<int> registersAt(const Layout& layout, Bits first, const std::vector<Bits>& vector) {
  std::vector<int> numbers(size_t{1} << vector.size());
  for (uint32_t i = 0; i < numbers.size(); ++i) numbers[i] = layout.registerOf(first | combine(vector, i));
  return numbers;
}

Values gather(const Values& registers, const std::vector<int>& numbers) {
  Values picked;
  for (const int number : numbers) picked.push_back(registers[number]);
  return picked;
}

void scatter(Values& registers, const std::vector<int>& numbers, const Values& values) {
  for (size_t i = 0; i < numbers.size(); ++i) registers[numbers[i]] = values[i];
}

std::vector<Bits> addressThreads(const Transfer& transfer, const Layout& layout) {
  return Layout{0, transfer.addressLanes, layout.warps}.threads();
}

}  // namespace

Value Lowering::slotOf(int ring, Value use) {
  return ring < 0 ? b.i32(0) : b.withConstant(Opcode::RemU, use, schedule.rings[ring].slots);
}

Value Lowering::slotAddress(const Buffer& buffer, Value use) {
  const Value slot = b.withConstant(Opcode::Mul, buffer.keptTiles + buffer.stages > 0 ? use : slotOf(buffer.ring, use),
                                    buffer.slotBytes());
  return b.withConstant(Opcode::Add, b.add(sharedMemory(), slot), buffer.offset);
}

Value Lowering::sharedAddress(const SharedTile& tile, const std::vector<Bits>& threads, Bits index) {
  std::vector<Bits> images = threads;
  for (Bits& image : images) image = tile.layout.offsetOf(image);
  Value mine = b.spread(thread, images);
  Bits varying = unionOf(images);
  if (tile.flip) {
    mine = b.apply(Opcode::Xor, {mine, tile.flip});
    varying = ~Bits{0};
  }
  // Where no thread's offset has a bit, XOR is addition, which the instruction does for nothing.
  const Bits offset = tile.layout.offsetOf(index);
  return b.withConstant(Opcode::Add, b.add(tile.base, b.withConstant(Opcode::Xor, mine, offset & varying)),
                        offset & ~varying);
}

void Lowering::writeShared(const SharedTile& tile, const Layout& layout, const Values& registers, Value predicate,
                           Bits rounds, Bits round) {
  const bool isWholeWarp = (rounds & unionOf(layout.lanes)) == 0;
  const Transfer transfer = planTransfer(layout, tile.layout, rounds, schedule.chip.hasMatrixStores && isWholeWarp);
  forEachSubset(layout.registers & ~rounds & ~unionOf(transfer.elements), [&](Bits first) {
    const Values words = b.pack(gather(registers, registersAt(layout, first | round, transfer.elements)));
    storeShared(transfer.kind, sharedAddress(tile, addressThreads(transfer, layout), first), words, predicate);
  });
}

// The first two lane bits run along the depth, and the other three across it.
std::vector<Bits> Lowering::fragmentOrderOf(Value tile) const {
  const auto side = operandSides_.find(tile);
  if (side == operandSides_.end()) return {};
  const std::vector<Bits> lanes = schedule.layouts.get(tile).lanes;
  const Bits pair = bytesOf(tiles.element(tile)) == 2 ? lanes[0] >> 1 : 0;
  const Bits deeper = lanes[1] << 1;
  const Bits further = lanes[4] << 1;
  if (deeper == further) return {};
  return side->second == 0 ? std::vector{pair, further, deeper} : std::vector{pair, deeper};
}

void Lowering::readShared(const SharedTile& tile, const Layout& layout, Scalar element, Values& registers, Bits rounds,
                          Bits round, const std::vector<Bits>& preferred) {
  const Transfer transfer = planTransfer(layout, tile.layout, rounds, schedule.chip.hasMatrixLoads, preferred);
  const int count = 1 << transfer.elements.size();
  const Scalar word = ThreadBuilder::wordType(element, count);
  forEachSubset(layout.registers & ~rounds & ~unionOf(transfer.elements), [&](Bits first) {
    const Value address = sharedAddress(tile, addressThreads(transfer, layout), first);
    const Values words = loadShared(transfer.kind, address, word, count * bitsOf(element) / bitsOf(word));
    scatter(registers, registersAt(layout, first | round, transfer.elements), b.unpack(words, element));
  });
}

std::vector<Values> Lowering::exchange(OpId id, std::vector<Values> tilesToMove) {
  const auto found = schedule.scratches.find(id);
  if (found == schedule.scratches.end()) return tilesToMove;
  const Scratch& scratch = found->second;
  const Exchange& plan = scratch.exchange;

  // All travel in elements of one size.
  std::vector<Scalar> elements;
  for (Values& registers : tilesToMove) {
    const Scalar element = elements.emplace_back(b.fn.element(registers[0]));
    if (bitsOf(element) == plan.shared.elementBytes * 8) continue;
    for (Value& value : registers) {
      value = b.cast(Opcode::ZExt, b.cast(Opcode::Bitcast, value, intOfBits(bitsOf(element))),
                     intOfBits(plan.shared.elementBytes * 8));
    }
  }
  const Value offset = plan.withinWarps ? b.add(b.withConstant(Opcode::Mul, warp, role().warpScratchBytes),
                                                b.i32(role().warpScratchOffset))
                                        : b.i32(scratch.offset);
  const auto part = [&](size_t i) {
    return SharedTile{plan.shared, b.withConstant(Opcode::Add, b.add(sharedMemory(), offset),
                                                  static_cast<int>(i) * scratch.tileBytes())};
  };
  const auto meet = [&] { plan.withinWarps ? syncWarp() : syncRole(); };
  const Value isOwner = b.noneOf(thread, scratch.from.copyBits() & (plan.withinWarps ? role().team.lanes - 1 : ~0U));

  const std::vector<Bits> turns = scratch.from.renamed([&](Bits bit) { return bit & plan.rounds; }).threads();
  const Value turn = b.spread(thread, turns);

  std::vector<Values> moved(tilesToMove.size(), Values(scratch.to.registerCount()));
  forEachSubset(plan.rounds, [&](Bits round) {
    if (round != 0 || plan.withinWarps) meet();
    const Value writes = b.apply(Opcode::And, {isOwner, b.compare(Predicate::Eq, turn, b.i32(round & unionOf(turns)))});
    for (size_t i = 0; i < moved.size(); ++i)
      writeShared(part(i), scratch.from, tilesToMove[i], writes, plan.rounds, round);
    meet();
    for (size_t i = 0; i < moved.size(); ++i) {
      readShared(part(i), scratch.to, b.fn.element(tilesToMove[i][0]), moved[i], plan.rounds, round);
    }
  });
  for (size_t i = 0; i < moved.size(); ++i) {
    if (b.fn.element(moved[i][0]) == elements[i]) continue;
    for (Value& value : moved[i])
      value = b.cast(Opcode::Bitcast, b.cast(Opcode::Trunc, value, intOfBits(bitsOf(elements[i]))), elements[i]);
  }
  return moved;
}

bool Lowering::creeps(const Op& load) const {
  constexpr int kLineBytes = 128;
  const int64_t bytes = tiles.type(load.operands[2]).size() * bytesOf(tiles.element(load.operands[2]));
  const auto view =
      loop_ != nullptr && bytes <= kLineBytes ? analysis::Views(tiles).viewOf(load.operands[0]) : std::nullopt;
  if (!view) return false;
  const auto& terms = view->offset.origin.terms();
  const auto term = terms.find({tiles[loop_->regions[0]].args[0]});
  return term != terms.end() && term->second * tiles.constantInt(loop_->operands[2]).value_or(0) == bytes;
}

Values Lowering::loadTile(const Op& op, const Layout& layout, Value predicate) {
  const Values pointers = valuesOf(op.operands[0]);
  const Values masks = valuesOf(op.operands[1]);
  Values registers = valuesOf(op.operands[2]);
  const std::vector<Bits> vector = AccessPattern(tiles, alignments_, op).vectorIn(layout);
  GlobalAccess access;
  if (op.code == Opcode::Load) access = {{}, {}, op.attr<Eviction>(1), op.attr<bool>(0)};
  // The assembler would delay a tile's read-only loads until after stores, and an explicit kernel keeps its order.
  access.isReadOnly = isReadOnly(op) && !(schedule.options.isExplicit && tiles.type(op.operands[0]).isTile());
  access.creeps = creeps(op);
  std::map<Values, Values> loaded;
  forEachSubset(layout.registers & ~unionOf(vector), [&](Bits first) {
    const std::vector<int> numbers = registersAt(layout, first, vector);
    access.address = pointers[numbers[0]];
    access.predicate = b.apply(Opcode::And, {masks[numbers[0]], predicate});
    if (b.fn.constantBits(access.predicate) == 0U) return;
    const Values fill = b.pack(gather(registers, numbers));
    Values inputs = fill;
    inputs.insert(inputs.end(), {access.address, access.predicate});
    Values& words = loaded[inputs];  // Addresses repeat within a tile such as `x + i % 64`.
    if (words.empty() || access.isVolatile) words = loadGlobal(access, fill);
    scatter(registers, numbers, b.unpack(words, tiles.element(op.operands[2])));
  });
  return registers;
}

void Lowering::lowerLoad(OpId id, const Layout& layout) {
  const Op& op = tiles[id];
  const Value makesIt = b.noneOf(thread, isMadeOnce(op) ? layout.copyBits() : 0);
  define(op.result(), exchange(id, {loadTile(op, layout, makesIt)})[0]);
}

void Lowering::lowerStore(const Op& op, const Layout& layout) {
  const Values pointers = valuesOf(op.operands[0]);
  const Values masks = valuesOf(op.operands[1]);
  const Values registers = valuesOf(op.operands[2]);
  const AccessPattern pattern(tiles, alignments_, op);
  const std::vector<Bits> vector = pattern.vectorIn(layout);
  const Value isOwner = b.noneOf(thread, layout.copyBits());
  const auto store = [&](int first, const Values& words, Value mask) {
    const GlobalAccess access{pointers[first], b.apply(Opcode::And, {mask, isOwner}), op.attr<Eviction>(0)};
    if (b.fn.constantBits(access.predicate) != 0U) storeGlobal(access, words);
  };
  forEachSubset(layout.registers & ~unionOf(vector), [&](Bits first) {
    const std::vector<int> numbers = registersAt(layout, first, vector);
    const Values words = b.pack(gather(registers, numbers));
    const auto isUnwanted = [&](int number) { return b.fn.constantBits(masks[number]) == 0U; };
    if (!pattern.isRagged() || vector.empty() || std::ranges::all_of(numbers, isUnwanted))
      return store(numbers[0], words, masks[numbers[0]]);
    const Value isWhole = b.apply(Opcode::And, {masks[numbers.front()], masks[numbers.back()]});
    store(numbers[0], words, isWhole);
    b.ifThen(b.withConstant(Opcode::Xor, isWhole, 1), [&] {
      const Values elements = b.unpack(words, tiles.element(op.operands[2]));
      for (size_t i = 0; i < numbers.size(); ++i) store(numbers[i], {elements[i]}, masks[numbers[i]]);
    });
  });
}

/// The first guess at the old value is zero.
Value Lowering::addBySwapping(const Op& add, const GlobalAccess& access, Value addend) {
  const Op swap{.code = Opcode::AtomicCas, .attrs = {add.attrs[1], add.attrs[2]}};
  const Values initial{b.constant(Scalar::I16, 0), access.predicate};
  const RegionId test = b.makeRegion(b.typesOf(initial), [](const Values& carried) { return Values{carried[1]}; });
  const RegionId retry = b.makeRegion(b.typesOf(initial), [&](const Values& carried) {
    const Expression sum = Expression(b, carried[0]).as(b.fn.element(addend)) + addend;
    const Value found = atomic(swap, {access.address, b.boolean(true)}, {carried[0], sum.bits()});
    return Values{found, b.compare(Predicate::Ne, found, carried[0])};
  });
  Op& loop = b.fn[b.create(Opcode::While, initial, b.typesOf(initial))];
  loop.regions = {test, retry};
  return b.cast(Opcode::Bitcast, loop.results[0], b.fn.element(addend));
}

Values Lowering::addWords(const Op& /*add*/, const GlobalAccess& /*access*/, const Values& /*words*/) {
  internalError("this chip has no atomic sums of vectors");
}

void Lowering::fence(MemoryScope /*scope*/) { internalError("this chip has no fences"); }

void Lowering::lowerAtomic(OpId id, const Layout& layout) {
  constexpr int kMostWithOwnOrder = 2;
  Op op = tiles[id];
  std::vector<Values> operands;
  for (const Value operand : op.operands) operands.push_back(valuesOf(operand));
  const std::vector<Bits> vector = AccessPattern(tiles, alignments_, op, schedule.chip).vectorIn(layout);
  const Value isOwner = b.noneOf(thread, layout.copyBits());

  // A tile's elements have no order among them, so they can share the fences that each would need.
  const size_t orderAt = op.attrs.size() - 2;
  const bool sharesFences = schedule.chip.hasFences && layout.registerCount() >> vector.size() > kMostWithOwnOrder;
  const auto fenceFor = [&](MemoryOrder half) {
    const auto order = tiles[id].attr<MemoryOrder>(orderAt);
    if (sharesFences && (order == half || order == MemoryOrder::AcquireRelease))
      fence(op.attr<MemoryScope>(orderAt + 1));
  };
  if (sharesFences) op.attrs[orderAt] = static_cast<int64_t>(MemoryOrder::Relaxed);

  fenceFor(MemoryOrder::Release);
  Values old(layout.registerCount());
  forEachSubset(layout.registers & ~unionOf(vector), [&](Bits first) {
    const std::vector<int> numbers = registersAt(layout, first, vector);
    const GlobalAccess access{operands[0][numbers[0]], b.apply(Opcode::And, {operands[1][numbers[0]], isOwner})};
    Values values = gather(operands[2], numbers);
    if (op.code == Opcode::AtomicCas) values.push_back(operands[3][numbers[0]]);
    scatter(old, numbers,
            vector.empty() ? Values{atomic(op, access, values)}
                           : b.unpack(addWords(op, access, b.pack(values)), tiles.element(op.result())));
  });
  fenceFor(MemoryOrder::Acquire);
  define(op.result(), exchange(id, {old})[0]);
}

/// Each thread reads the rows and columns of its own outputs, a few terms at a time.
void Lowering::lowerScalarProduct(const Op& op) {
  constexpr int kRoomySumBytes = 256;
  const Product& product = schedule.products[op.attr(0)];
  const Layout& layout = product.layout;
  const Scalar sumType = tiles.element(op.result());
  const int step = std::min(product.k, layout.registerCount() * bytesOf(sumType) <= kRoomySumBytes ? 8 : 4);
  const auto inA = [&](Bits output, Bits term) { return output / product.n * product.k + term; };
  const auto inB = [&](Bits output, Bits term) { return term * product.n + output % product.n; };

  const auto read = [&](int side, Value firstTerm, const auto& indexIn) {
    const Product::Operand& operand = side == 0 ? product.a : product.b;
    Layout needed = layout.renamed([&](Bits bit) { return indexIn(bit, 0); });
    needed.registers |= indexIn(0, step - 1);
    SharedTile tile{operand.panels.layout(),
                    slotAddress(schedule.buffers[operand.buffer], scalarOf(op.operands[side]))};
    std::vector<Bits> images;
    for (const Bits term : split(product.k - 1))
      images.push_back(term < static_cast<Bits>(step) ? 0 : tile.layout.offsetOf(indexIn(0, term)));
    tile.flip = b.spread(firstTerm, images);
    Values registers(needed.registerCount());
    readShared(tile, needed, operand.element, registers);
    for (Value& value : registers) value = b.cast(isFloat(sumType) ? Opcode::FCast : Opcode::SExt, value, sumType);
    return std::pair(needed, registers);
  };
  const auto accumulate = [&](Value firstTerm, Values sums) {
    const auto left = read(0, firstTerm, inA);
    const auto right = read(1, firstTerm, inB);
    for (int term = 0; term < step; ++term) {
      forEachSubset(layout.registers, [&](Bits output) {
        const Value x = left.second[left.first.registerOf(inA(output, term))];
        const Value y = right.second[right.first.registerOf(inB(output, term))];
        Value& sum = sums[layout.registerOf(output)];
        sum = isFloat(sumType) ? b.apply(Opcode::Fma, {x, y, sum}) : b.add(b.mul(x, y), sum);
      });
    }
    return sums;
  };
  define(op.result(), b.forLoop(b.i32(0), b.i32(product.k), b.i32(step), valuesOf(op.operands[2]), accumulate));
}

}  // namespace tilework::gpu
