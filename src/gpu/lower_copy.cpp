// Copies from global to shared memory that the producer's threads make themselves.
#include <algorithm>
#include <utility>

#include "gpu/access_layout.h"
#include "gpu/lowering.h"

namespace tilework::gpu {

using namespace ir;

namespace {

constexpr int kVectorBytes = 16;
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

}  // namespace

/// Each vector is cut out of the two aligned ones that it straddles. One is read only if a wanted element lies in it.
void Lowering::copyRealigned(const Op& op, const Layout& layout, const SharedTile& tile, const Realignment& plan) {
  const int elementBytes = tile.layout.elementBytes;
  const Values pointers = valuesOf(op.operands[0]);
  const Values masks = valuesOf(op.operands[1]);
  const Bits along = axisBits(tiles.shape(op.operands[0]), plan.axis);
  const Bits vector = (kVectorBytes / elementBytes - 1) << std::countr_zero(along);
  const Value isOwner = b.noneOf(thread, layout.copyBits());
  Value limit = b.i64(tiles.shape(op.operands[0])[plan.axis]);
  for (const analysis::Polynomial& bound : plan.limits) {
    limit = b.apply(Opcode::MinS, {limit, bound.emit(b, Scalar::I64, [&](Value scalar) { return scalarOf(scalar); })});
  }
  limit = b.resize(b.withConstant(Opcode::MaxS, limit, 0), Scalar::I32);

  struct Piece {
    Bits first;
    Value skipped;
    Value wanted;  ///< Bytes, and maybe more than a vector has.
    Values words;
  };
  std::vector<Piece> pieces;
  forEachSubset(layout.registers & ~vector, [&](Bits first) {
    const Value index = b.withConstant(
        Opcode::Xor, b.withConstant(Opcode::And, b.spread(thread, layout.threads()), along), first & along);
    const Value wanted = b.withConstant(
        Opcode::Mul, b.sub(limit, b.withConstant(Opcode::ShrU, index, std::countr_zero(along))), elementBytes);
    const Value address = b.cast(Opcode::Bitcast, pointers[layout.registerOf(first)], Scalar::I64);
    const Value skipped = b.withConstant(Opcode::And, b.resize(address, Scalar::I32), kVectorBytes - 1);
    GlobalAccess access{b.cast(Opcode::Bitcast, b.withConstant(Opcode::And, address, -kVectorBytes), Scalar::Ptr),
                        masks[layout.registerOf(first)]};
    access.isReadOnly = isReadOnly(op);
    const Values zeros(kVectorWords, b.i32(0));
    Values words = loadGlobal(access, zeros);
    const Value end = b.add(skipped, b.withConstant(Opcode::MinS, wanted, kVectorBytes));
    access.predicate = b.apply(Opcode::And, {access.predicate, b.compare(Predicate::Gt, end, b.i32(kVectorBytes))});
    access.address = b.addPtr(access.address, b.i64(kVectorBytes), 1);
    std::ranges::copy(loadGlobal(access, zeros), std::back_inserter(words));
    pieces.push_back({first, skipped, wanted, std::move(words)});
  });
  for (const Piece& piece : pieces) {
    Values words = shiftedDown(b, piece.words, piece.skipped);
    for (int i = 0; i < kVectorWords && !plan.limits.empty(); ++i) {
      const Value kept = b.withConstant(
          Opcode::Shl, b.withConstant(Opcode::MaxS, b.withConstant(Opcode::Sub, piece.wanted, 4 * i), 0), 3);
      words[i] =
          b.apply(Opcode::And, {words[i], b.withConstant(Opcode::Xor, b.apply(Opcode::Shl, {b.i32(-1), kept}), -1)});
    }
    storeShared(Transfer::Vector, sharedAddress(tile, layout.threads(), piece.first), words, isOwner);
  }
}

bool Lowering::copyPiece(const Op& op, const Layout& layout, const SharedTile& tile) {
  if (const auto plan = planRealignment(schedule, alignments_, op)) {
    copyRealigned(op, layout, tile, *plan);
    return true;
  }
  std::vector<Bits> vector = AccessPattern(tiles, alignments_, op).vectorIn(layout);
  const int elementBytes = tile.layout.elementBytes;
  for (size_t i = 0; i < vector.size(); ++i) {
    if (tile.layout.offsetOf(vector[i]) != static_cast<Bits>(elementBytes << i)) vector.resize(i);
  }
  const int bytes = elementBytes << vector.size();
  const Value isOwner = b.noneOf(thread, layout.copyBits());
  if (bytes < 4 || tiles.constantBits(op.operands[2]) != 0U) {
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
  if (stored && schedule.rings[buffer.ring].tensorCoresRead) publishShared();
}

}  // namespace tilework::gpu
