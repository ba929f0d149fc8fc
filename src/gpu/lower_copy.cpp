// Copies from global to shared memory that the producer's threads make themselves, and the consumer's part in them.
#include <algorithm>
#include <utility>

#include "gpu/access_layout.h"
#include "gpu/lowering.h"

namespace tilework::gpu {

using namespace ir;

namespace {

constexpr int kVectorWords = 4;

/// The 16 bytes that start `skipped` bytes into eight words.
Values shiftedDown(Builder& b, Values words, Value skipped) {
  for (const int step : {2, 1}) {
    const Value moves = b.compare(Predicate::Ne, b.withConstant(Opcode::And, skipped, 4 * step), b.i32(0));
    for (size_t i = 0; i + step < words.size(); ++i) words[i] = b.select(moves, words[i + step], words[i]);
  }
  const Value bits =
      b.cast(Opcode::ZExt, b.withConstant(Opcode::Shl, b.withConstant(Opcode::And, skipped, 3), 3), Scalar::I64);
  for (int i = 0; i < kVectorWords; ++i) {
    const Value pair = b.emit(Opcode::Pack, Scalar::I64, {words[i], words[i + 1]});
    words[i] = b.cast(Opcode::Trunc, b.apply(Opcode::ShrU, {pair, bits}), Scalar::I32);
  }
  words.resize(kVectorWords);
  return words;
}

/// Each row stays in one warp, and the rows that one thread holds are as far apart as can be.
Layout wholeRowsInWarps(const Panels& panels, Team team) {
  const Bits along = axisBits(panels.shape, panels.innerAxis);
  std::vector<Bits> bits = split(along);
  bits.erase(bits.begin(), bits.begin() + log2Of(kVectorBytes / panels.elementBytes));
  bits.resize(std::min<size_t>(bits.size(), log2Of(team.lanes)));
  std::ranges::copy(split(axisBits(panels.shape, 1 - panels.innerAxis)), std::back_inserter(bits));
  bits.resize(log2Of(team.threads()));
  const auto firstWarp = bits.begin() + log2Of(team.lanes);
  return {static_cast<Bits>(elementCount(panels.shape) - 1) & ~unionOf(bits),
          {bits.begin(), firstWarp},
          {firstWarp, bits.end()}};
}

}  // namespace

void Lowering::lowerRealign(const Op& op) {
  const Buffer& buffer = schedule.buffers[op.attr(0)];
  const Panels& panels = buffer.panels;
  const Value use = scalarOf(op.operands[3]);
  const Value validBytes = scalarOf(op.operands[2]);
  const SharedTile tile{panels.layout(), slotAddress(buffer, use)};
  const Layout layout = wholeRowsInWarps(panels, role().team);
  const int perVector = kVectorBytes / panels.elementBytes;
  const int columns = panels.shape[panels.innerAxis];
  const Bits along = axisBits(panels.shape, panels.innerAxis);
  const Bits across = axisBits(panels.shape, 1 - panels.innerAxis);
  const Bits vector = (perVector - 1) << std::countr_zero(along);
  const auto position = [&](Bits axis, Bits first) {
    const auto within = [&](Bits bits) { return axis == 0 ? 0 : (bits & axis) >> std::countr_zero(axis); };
    return b.withConstant(Opcode::Add, b.spread(thread, layout.renamed(within).threads()), within(first));
  };
  const auto columnOffsets = [&] {
    std::vector<Bits> offsets;
    for (const Bits bit : split(along)) offsets.push_back(tile.layout.offsetOf(bit));
    return offsets;
  }();
  const std::vector<Bits> rowThreads = layout.renamed([&](Bits bit) { return bit & across; }).threads();

  const auto shifted = [&](Bits first) {
    const Value nextColumn = b.withConstant(Opcode::Add, position(along, first), perVector);
    const Value next =
        sharedAddress({tile.layout, tile.base, b.spread(nextColumn, columnOffsets)}, rowThreads, first & across);
    const Value overflow = b.add(slotAddress(schedule.buffers[op.attr(0) + 1], use),
                                 b.withConstant(Opcode::Mul, position(across, first), kVectorBytes));
    Values words =
        loadShared(Transfer::Vector, sharedAddress(tile, layout.threads(), first), Scalar::I32, kVectorWords);
    const Value second = b.select(b.compare(Predicate::Eq, nextColumn, b.i32(columns)), overflow, next);
    std::ranges::copy(loadShared(Transfer::Vector, second, Scalar::I32, kVectorWords), std::back_inserter(words));
    const Value phase = position(across, first & (perVector - 1) << std::countr_zero(across));
    const Value address = b.add(scalarOf(op.operands[0]), b.mul(phase, scalarOf(op.operands[1])));
    return shiftedDown(b, std::move(words), address);
  };
  const auto cutOff = [&](Bits first, Values words) {
    const Value wanted = b.sub(validBytes, b.withConstant(Opcode::Mul, position(along, first), panels.elementBytes));
    for (int i = 0; i < kVectorWords; ++i) {
      const Value kept = b.withConstant(Opcode::MaxS, b.withConstant(Opcode::Sub, wanted, 4 * i), 0);
      const Value dropped = b.apply(Opcode::Shl, {b.i32(-1), b.withConstant(Opcode::Shl, kept, 3)});
      words[i] = b.apply(Opcode::And, {words[i], b.withConstant(Opcode::Xor, dropped, -1)});
    }
    return words;
  };

  // A few rows at a time hide the latency of shared memory, in the registers that an accumulator leaves.
  Bits together = layout.registers & along & ~vector;
  for (const Bits bit : split(layout.registers & across)) together |= std::popcount(together) < 2 ? bit : 0;
  const Value isOwner = b.noneOf(thread, layout.copyBits());
  const auto realignAll = [&](bool isWhole) {
    forEachSubset(layout.registers & across & ~together, [&](Bits rows) {
      std::vector<std::pair<Bits, Values>> pieces;
      forEachSubset(together, [&](Bits piece) { pieces.emplace_back(rows | piece, shifted(rows | piece)); });
      syncWarp();
      for (const auto& [first, words] : pieces) {
        storeShared(Transfer::Vector, sharedAddress(tile, layout.threads(), first),
                    isWhole ? words : cutOff(first, words), isOwner);
      }
    });
    return Values{};
  };
  const auto inOwningWarps = [&] {
    const Value isWhole = b.compare(Predicate::Eq, validBytes, b.i32(columns * panels.elementBytes));
    b.ifElse(
        isWhole, [&] { return realignAll(true); }, [&] { return realignAll(false); });
  };
  const uint32_t spareWarps = layout.copyBits() >> layout.lanes.size();
  spareWarps == 0 ? inOwningWarps() : b.ifThen(b.noneOf(warp, spareWarps), inOwningWarps);
}

void Lowering::copyToShared(Value /*address*/, const GlobalAccess& /*from*/, int /*bytes*/) {
  internalError("this chip has no asynchronous copies");
}

bool Lowering::copyPiece(const Op& op, const Layout& layout, const SharedTile& tile) {
  std::vector<Bits> vector = AccessPattern(tiles, alignments_, op).vectorIn(layout);
  const int elementBytes = tile.layout.elementBytes;
  vector.erase(std::ranges::mismatch(vector, tile.layout.contiguousBits()).in1, vector.end());
  const int bytes = elementBytes << vector.size();
  const Value isOwner = b.noneOf(thread, layout.copyBits());
  if (bytes < kLeastCopyBytes || tiles.constantBits(op.operands[2]) != 0U) {
    writeShared(tile, layout, loadTile(op, layout, isOwner), isOwner);
    return true;
  }
  const Values pointers = valuesOf(op.operands[0]);
  const Values masks = valuesOf(op.operands[1]);
  const auto copyAll = [&] {
    forEachSubset(layout.registers & ~unionOf(vector), [&](Bits first) {
      const int number = layout.registerOf(first);
      copyToShared(sharedAddress(tile, layout.threads(), first), {pointers[number], masks[number]}, bytes);
    });
  };
  layout.copyBits() == 0 ? copyAll() : b.ifThen(isOwner, copyAll);
  return false;
}

void Lowering::lowerCopyIn(const Op& op, const Layout& layout) {
  const Buffer& buffer = schedule.buffers[op.attr(0)];
  const SharedTile tile{buffer.panels.layout(), slotAddress(buffer, scalarOf(op.operands[3]))};
  const int threads = role().team.threads();
  const int virtualThreads = 1 << layout.threads().size();
  bool stored = false;
  const auto piece = [&](Value first, const Values&) {
    const Value real = std::exchange(thread, b.add(thread, first));
    stored = copyPiece(op, layout, tile);
    thread = real;
    return Values{};
  };
  virtualThreads == threads ? piece(b.i32(0), {})
                            : b.forLoop(b.i32(0), b.i32(virtualThreads), b.i32(threads), {}, piece);
  if (stored && buffer.ring >= 0 && schedule.rings[buffer.ring].tensorCoresRead) publishShared();
}

}  // namespace tilework::gpu
