#include "sim/shadow.h"

#include <algorithm>
#include <utility>

namespace tilework::sim {
namespace {

using enum AccessKind;

bool isMatrix(AccessKind kind) { return kind == MatrixLoad || kind == MatrixStore; }
bool isAtomic(AccessKind kind) { return kind == AtomicLoad || kind == Atomic; }
bool isPlainStore(AccessKind kind) { return kind == Store || kind == MatrixStore; }
bool replacesHistory(AccessKind kind) { return isWrite(kind) && kind != Atomic; }

}  // namespace

/// One access on its way through the cells that it covers.
class Shadow::Visit {
 public:
  Visit(const Shadow& shadow, const Access& access, const Knowledge& knowledge, bool sameValue)
      : shadow_(shadow), access_(access), knowledge_(knowledge), sameValue_(sameValue) {}

  std::optional<Hazard> hazard;

  void operator()(Cell& cell) {
    checkAgainstWrite(cell);
    Access* own = nullptr;
    for (Access& read : cell.reads) {
      const bool conflicts =
          (isWrite(access_.kind) || isWrite(read.kind)) && !(isAtomic(access_.kind) && isAtomic(read.kind));
      if (conflicts) requireFence(read);
      if (conflicts) requireOrder(read);
      if (read.warp == access_.warp && read.kind == access_.kind && read.agent == access_.agent) own = &read;
    }
    if (replacesHistory(access_.kind)) {
      cell.write = access_;
      cell.reads.clear();
    } else if (own == nullptr) {
      cell.reads.push_back(access_);
    } else {
      // The warp's other lanes stay on record until it has synchronised.
      const bool keepsLanes = !isAsynchronous(own->kind) && !covers(knowledge_.finished, *own, *Lanes{own->lanes});
      const LaneMask others = keepsLanes ? own->lanes : 0;
      *own = access_;
      own->lanes |= others;
    }
  }

 private:
  static bool covers(const VectorClock& clock, const Access& earlier, int lane) {
    return clock.at(threadAgent(earlier.warp, lane)) >= earlier.time;
  }

  /// The lanes of an earlier access that this one is not known to follow.
  LaneMask unorderedLanes(const Access& earlier) const {
    LaneMask lanes = earlier.lanes;
    if (earlier.warp == access_.warp) {
      if (!shadow_.isShared_ || (isMatrix(earlier.kind) && isMatrix(access_.kind))) return 0;
      lanes &= ~access_.lanes;
    }
    for (const int lane : Lanes{lanes}) {
      if (covers(knowledge_.finished, earlier, lane)) lanes &= ~(1U << lane);
    }
    return lanes;
  }

  void requireOrder(const Access& earlier) {
    if (isAsynchronous(earlier.kind)) {
      if (knowledge_.finished.at(earlier.agent) < earlier.time) hazard = {Hazard::Kind::Race, earlier};
    } else if (const LaneMask lanes = unorderedLanes(earlier)) {
      hazard = {Hazard::Kind::Race, earlier};
      hazard->earlier.lanes = lanes;
    }
  }

  /// An mbarrier's signal can overtake a warp's earlier loads, and so can the bulk copy that it lets start.
  void requireFence(const Access& read) {
    const bool isPlain = read.kind == Load || read.kind == MatrixLoad;
    if (!shadow_.isShared_ || access_.kind != BulkWrite || !isPlain) return;
    if (!covers(knowledge_.fencedShared, read, *Lanes{read.lanes})) hazard = {Hazard::Kind::MissingProxyFence, read};
  }

  /// Copies of one element may be stored twice, and so may the duplicate indices of one scatter in the source.
  bool isHarmlessOverwrite(const Access& write) const {
    if (!isPlainStore(access_.kind) || !isPlainStore(write.kind)) return false;
    const ptx::Origin& origin = shadow_.kernel_.instructions[write.pc].source->origin;
    return sameValue_ || (!shadow_.isShared_ && origin.line != 0 &&
                          origin == shadow_.kernel_.instructions[access_.pc].source->origin);
  }

  void checkAgainstWrite(const Cell& cell) {
    const Access& write = cell.write;
    if (write.kind == None) {
      const bool needsValue = access_.kind == Load || access_.kind == MatrixLoad;
      if (shadow_.isShared_ && needsValue && !hasAtomicWrite(cell)) hazard = {Hazard::Kind::NeverWritten};
      return;
    }
    if ((access_.kind == WgmmaRead || access_.kind == BulkRead) && isPlainStore(write.kind)) {
      const VectorClock& fenced = shadow_.isShared_ ? knowledge_.fencedShared : knowledge_.fencedGlobal;
      if (!covers(fenced, write, *Lanes{write.lanes})) hazard = {Hazard::Kind::MissingProxyFence, write};
    }
    if (!isHarmlessOverwrite(write)) requireOrder(write);
  }

  static bool hasAtomicWrite(const Cell& cell) {
    return std::any_of(cell.reads.begin(), cell.reads.end(), [](const Access& read) { return read.kind == Atomic; });
  }

  const Shadow& shadow_;
  const Access& access_;
  const Knowledge& knowledge_;
  bool sameValue_;
};

Shadow::Chunk& Shadow::chunkAt(uint64_t address) {
  const uint64_t chunk = address / kChunkBytes;
  const uint64_t number = chunk / kPageChunks;
  RecentPage& recent = recent_[number % kRecentPages];
  if (recent.page == nullptr || recent.number != number) recent = {number, &pages_[number]};
  return (*recent.page)[chunk % kPageChunks];
}

void Shadow::split(Chunk& chunk, uint32_t parts) {
  if (chunk.parts.empty()) {
    chunk.parts.assign(parts, chunk.whole);
    return;
  }
  const std::vector<Cell> coarse = std::exchange(chunk.parts, {});
  for (uint32_t part = 0; part < parts; ++part) chunk.parts.push_back(coarse[part * coarse.size() / parts]);
}

std::optional<Hazard> Shadow::record(uint64_t address, size_t bytes, const Access& access, const Knowledge& knowledge,
                                     bool sameValue) {
  Visit visit(*this, access, knowledge, sameValue);
  for (const uint64_t end = address + bytes; address < end && !visit.hazard;) {
    Chunk& chunk = chunkAt(address);
    const uint32_t from = address % kChunkBytes;
    const auto to = static_cast<uint32_t>(std::min<uint64_t>(kChunkBytes, from + (end - address)));
    address += to - from;
    const uint32_t parts = kChunkBytes >> std::countr_zero(from | to);
    if (parts > std::max<size_t>(chunk.parts.size(), 1)) split(chunk, parts);
    if (chunk.parts.empty()) {
      visit(chunk.whole);
      continue;
    }
    const size_t count = chunk.parts.size();
    for (size_t part = from * count / kChunkBytes; part < to * count / kChunkBytes; ++part) visit(chunk.parts[part]);
    if (parts == 1 && replacesHistory(access.kind)) {
      chunk.whole = chunk.parts.front();
      chunk.parts.clear();
    }
  }
  return visit.hazard;
}

}  // namespace tilework::sim
