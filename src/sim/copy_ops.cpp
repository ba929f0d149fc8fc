// Asynchronous copies: cp.async, and bulk copies with or without a tensor map.
#include <algorithm>
#include <cstring>
#include <vector>

#include "sim/barriers.h"
#include "sim/decoder.h"
#include "sim/tensor_map.h"

namespace tilework::sim {
namespace {

constexpr uint32_t kChunkBytes = 16;
constexpr uint32_t kBoxAlignment = 128;
using Chunk = std::array<std::byte, kChunkBytes>;

constexpr uint32_t kLoads = 1;
constexpr uint32_t kOnlyReads = 2;
constexpr uint32_t kIgnoresSourceIfTrue = 4;
constexpr uint32_t kMulticasts = 8;  ///< The last input is then a mask of ranks.

/// The addresses of a copy's operands.
enum : uint8_t { kSharedSide, kGlobalSide, kSignal };

Step runCopy(Context& context) {
  const uint32_t size = context.instruction.immediate;
  const Agent agent = context.engine(Engine::Copies);
  for (const int lane : context.lanes()) {
    uint64_t read = lowBits(context.input(0)[lane], 32);
    if (context.instruction.has(kIgnoresSourceIfTrue)) read = (read & 1) != 0 ? 0 : size;
    if (read > size) context.fault(lane, "sim-out-of-range", "cp.async reads {} bytes to fill {}", read, size);
    const Location source = context.location(kGlobalSide, lane);
    const Location target = context.location(kSharedSide, lane);
    Chunk data{};
    if (read != 0) {
      context.requireAligned(source, size, lane);
      std::memcpy(data.data(), context.access(source, read, AccessKind::CopyRead, lane, nullptr, agent), read);
    }
    context.requireAligned(target, size, lane);
    context.store(target, size, AccessKind::CopyWrite, lane, data.data(), agent);
  }
  return Step::Done;
}

Step runCommitCopies(Context& context) {
  context.warp.copyGroups.commit(context.now());
  return Step::Done;
}

Step runWaitForCopies(Context& context) {
  const Time finished = context.warp.copyGroups.finishedBy(context.instruction.immediate);
  context.warp.knowledge.finished.advance(context.engine(Engine::Copies), finished);
  return Step::Done;
}

Step runWaitForAllCopies(Context& context) {
  runCommitCopies(context);
  return runWaitForCopies(context);
}

template <bool Counts>
Step runArriveAfterCopies(Context& context) {
  arriveAfterCopies(context, Counts);
  return Step::Done;
}

/// One lane's bulk copy, in either direction.
class BulkCopy {
 public:
  BulkCopy(Context& context, int lane) : context_(context), lane_(lane) {
    if (!context.instruction.has(kLoads)) return;
    const Location signal = context.location(kSignal, lane);
    if (signal.remote != context.location(kSharedSide, lane).remote) {
      context.fault(lane, "sim-cluster", "a bulk copy's destination and mbarrier are in different blocks");
    }
    if (context.instruction.has(kMulticasts)) {
      for (const int rank : Lanes{multicastRanks()}) addReceiver(context.inBlock(rank, signal.address));
    } else {
      addReceiver(signal);
    }
  }

  bool loads() const { return !receivers_.empty(); }

  /// Only the chunk's first `inside` bytes exist in global memory; a load fills the rest with zeros.
  void moveChunk(uint64_t sharedAddress, uint64_t globalAddress, size_t inside) const {
    const Location global{Space::Global, globalAddress};
    if (loads()) {
      Chunk data{};
      if (inside != 0) std::memcpy(data.data(), read(global, inside, reader_), inside);
      for (const auto& [signal, agent] : receivers_) {
        context_.store({Space::Shared, sharedAddress, signal.remote}, kChunkBytes, AccessKind::BulkWrite, lane_,
                       data.data(), agent);
      }
    } else if (inside != 0) {
      const std::byte* data = read({Space::Shared, sharedAddress}, inside, context_.engine(Engine::BulkReads));
      context_.store(global, inside, AccessKind::BulkWrite, lane_, data, context_.engine(Engine::BulkWrites));
    }
  }

  void finish(uint64_t bytes) const {
    if (loads()) {
      for (const Receiver& receiver : receivers_) completeBytes(context_, receiver.signal, lane_, bytes);
    } else {
      context_.warp.bulkIssuers |= 1U << lane_;
      context_.warp.lastBulkStore =
          context_.accessRecord(AccessKind::BulkRead, lane_, context_.engine(Engine::BulkReads));
    }
  }

 private:
  /// A block that a load writes to.
  struct Receiver {
    Location signal;
    Agent agent;
  };

  uint32_t multicastRanks() const {
    const uint64_t mask = lowBits(context_.input(context_.instruction.inputs.size() - 1)[lane_], 16);
    const size_t blocks = context_.block.cluster.blocks.size();
    if (mask == 0 || mask >> blocks != 0) {
      context_.fault(lane_, "sim-cluster", "the multicast mask {:#x} does not suit a cluster of {} blocks", mask,
                     blocks);
    }
    return static_cast<uint32_t>(mask);
  }

  void addReceiver(Location signal) {
    const Agent agent = mbarrierAt(context_, signal, lane_).agent;
    if (receivers_.empty() || signal.remote == nullptr) reader_ = agent;
    receivers_.push_back({signal, agent});
  }

  const std::byte* read(Location location, size_t bytes, Agent agent) const {
    return context_.access(location, bytes, AccessKind::BulkRead, lane_, nullptr, agent);
  }

  Context& context_;
  int lane_;
  std::vector<Receiver> receivers_;
  Agent reader_ = 0;  ///< Of a load's global memory: the block's own mbarrier, if that is signalled.
};

Step runBulkCopy(Context& context) {
  for (const int lane : context.lanes()) {
    const BulkCopy copy(context, lane);
    const Location shared = context.location(kSharedSide, lane);
    const Location global = context.location(kGlobalSide, lane);
    const uint64_t bytes = lowBits(context.input(0)[lane], 32);
    context.requireAligned(shared, kChunkBytes, lane);
    context.requireAligned(global, kChunkBytes, lane);
    if (bytes % kChunkBytes != 0) context.fault(lane, "sim-misaligned", "{} bytes are no multiple of 16", bytes);
    for (uint64_t at = 0; at < bytes; at += kChunkBytes) {
      copy.moveChunk(shared.address + at, global.address + at, kChunkBytes);
    }
    copy.finish(bytes);
  }
  return Step::Done;
}

using Coordinates = std::array<int64_t, kMaxTensorMapRank>;

TensorMapFields tensorMapOf(const Context& context, int lane) {
  const Location location = context.location(kGlobalSide, lane);
  context.requireAligned(location, alignof(EncodedTensorMap), lane);
  const auto map = decodeTensorMap(context.access(location, sizeof(EncodedTensorMap), AccessKind::Load, lane));
  if (!map) context.fault(lane, "sim-tensor-map", "the operand does not point to a tensor map");
  if (static_cast<uint32_t>(map->rank) != context.instruction.immediate) {
    context.fault(lane, "sim-tensor-map", "the tensor map has {} dimensions", map->rank);
  }
  if (map->swizzleBytes != 0 && map->box[0] * map->elementBytes != static_cast<uint32_t>(map->swizzleBytes)) {
    context.fault(lane, "sim-unsupported", "the simulator does not model a box narrower than its swizzle");
  }
  return *map;
}

Coordinates cornerOf(const Context& context, const TensorMapFields& map, int lane) {
  Coordinates corner{};
  for (int axis = 0; axis < map.rank; ++axis) {
    corner[axis] = signExtended(context.input(axis)[lane], 32);
    if (corner[axis] < 0 && !context.instruction.has(kLoads)) {
      context.fault(lane, "sim-out-of-range", "coordinate {} of a stored box is negative: {}", axis, corner[axis]);
    }
  }
  if (corner[0] * map.elementBytes % kChunkBytes != 0) {
    context.fault(lane, "sim-misaligned", "a box starts at element {} of its row, which is not aligned to 16 bytes",
                  corner[0]);
  }
  return corner;
}

/// The global address of column 0 in one of the box's rows; nothing if the row is outside the tensor.
std::optional<uint64_t> rowAddress(const TensorMapFields& map, const Coordinates& corner, uint64_t row) {
  uint64_t address = map.address;
  for (int axis = 1; axis < map.rank; ++axis) {
    const uint64_t position = corner[axis] + row % map.box[axis];
    if (position >= map.extents[axis]) return std::nullopt;
    address += position * map.strides[axis];
    row /= map.box[axis];
  }
  return address;
}

Step runTensorCopy(Context& context) {
  for (const int lane : context.lanes()) {
    const BulkCopy copy(context, lane);
    const TensorMapFields map = tensorMapOf(context, lane);
    const Coordinates corner = cornerOf(context, map, lane);
    const Location shared = context.location(kSharedSide, lane);
    context.requireAligned(shared, kBoxAlignment, lane);
    const uint64_t rowBytes = uint64_t{map.box[0]} * map.elementBytes;
    const uint64_t tensorRowBytes = map.extents[0] * map.elementBytes;
    uint64_t rows = 1;
    for (int axis = 1; axis < map.rank; ++axis) rows *= map.box[axis];
    for (uint64_t row = 0; row < rows; ++row) {
      const std::optional<uint64_t> start = rowAddress(map, corner, row);
      for (uint64_t at = 0; at < rowBytes; at += kChunkBytes) {
        const uint64_t offset = corner[0] * map.elementBytes + at;
        const uint64_t inside = start && offset < tensorRowBytes ? tensorRowBytes - offset : 0;
        copy.moveChunk(swizzled(shared.address + row * rowBytes + at, map.swizzleBytes), start.value_or(0) + offset,
                       std::min<uint64_t>(inside, kChunkBytes));
      }
    }
    copy.finish(rows * rowBytes);
  }
  return Step::Done;
}

Step runCommitBulk(Context& context) {
  for (const int lane : context.lanes()) context.warp.bulkGroups[lane].commit(context.now());
  return Step::Done;
}

/// Bulk groups belong to a thread: a wait by any other lane achieves nothing.
Step runWaitForBulk(Context& context) {
  Warp& warp = context.warp;
  for (const int lane : Lanes{context.active & warp.bulkIssuers}) {
    const Time finished = warp.bulkGroups[lane].finishedBy(context.instruction.immediate);
    warp.knowledge.finished.advance(context.engine(Engine::BulkReads), finished);
    if (!context.instruction.has(kOnlyReads)) {
      warp.knowledge.finished.advance(context.engine(Engine::BulkWrites), finished);
    }
  }
  return Step::Done;
}

void decodeCoordinates(Decoder& decoder, const std::vector<ptx::Operand>& parts) {
  decoder.take("tile");
  const uint32_t rank = decoder.requireOneOf({"1d", "2d", "3d", "4d", "5d"}) + 1;
  decoder.out().immediate = rank;
  if (parts.size() != 2 || decoder.addInputs(parts[1], kB32) != rank) {
    decoder.malformed(strf("expected a tensor map and {} coordinates", rank));
  }
}

void decodeBulkCopy(Decoder& decoder) {
  Instruction& out = decoder.out();
  const bool loads = decoder.requireOneOf({"bulk_group", "mbarrier::complete_tx::bytes"}) == 1;
  const bool usesMap = decoder.take("tensor");
  if (decoder.takeSpace() != Space::Global || decoder.takeSpace() != Space::Shared) decoder.unsupported("these spaces");
  const size_t operands = 2 + (usesMap ? 0 : 1) + (loads ? 1 : 0);
  const bool multicasts = loads && decoder.take("multicast::cluster");
  decoder.expectOperands(operands + (multicasts ? 1 : 0) + (decoder.take("L2::cache_hint") ? 1 : 0));
  const size_t global = loads ? 1 : 0;
  out.flags = (loads ? kLoads : 0) | (multicasts ? kMulticasts : 0);
  out.run = usesMap ? runTensorCopy : runBulkCopy;
  decoder.addAddress(1 - global, Space::Shared);
  decoder.addAddress(global, usesMap ? Space::Generic : Space::Global);
  if (loads) decoder.addAddress(operands - 1, Space::Shared);
  if (usesMap) {
    decodeCoordinates(decoder, decoder.operand(global).elements);
  } else {
    decoder.addInputs(2, kB32);
  }
  if (multicasts) decoder.addInputs(operands, kB32);
}

void decodeSmallCopy(Decoder& decoder) {
  Instruction& out = decoder.out();
  const bool bypassesL1 = decoder.requireOneOf({"ca", "cg"}) == 1;
  if (decoder.takeSpace() != Space::Global || decoder.takeSpace() != Space::Shared) decoder.unsupported("these spaces");
  const bool hasSourceSize = decoder.operandCount() > (decoder.take("L2::cache_hint") ? 4 : 3);
  decoder.takeStartingWith("L2::");
  out.run = runCopy;
  out.immediate = decoder.integer(2);
  if (out.immediate != 16 && (bypassesL1 || (out.immediate != 4 && out.immediate != 8))) {
    decoder.malformed("cp.async.ca copies 4, 8 or 16 bytes, and cp.async.cg 16");
  }
  decoder.addAddress(0, Space::Shared);
  decoder.addAddress(1, Space::Global);
  decoder.addInputs(hasSourceSize ? 3 : 2, kB32);
  if (hasSourceSize && decoder.isPredicate(3)) out.flags = kIgnoresSourceIfTrue;
}

}  // namespace

bool decodeCopy(Decoder& decoder) {
  if (decoder.opcode() != "cp") return false;
  Instruction& out = decoder.out();
  decoder.requireOneOf({"async"});
  const bool bulk = decoder.take("bulk");
  if (decoder.take("commit_group")) {
    out.run = bulk ? runCommitBulk : runCommitCopies;
  } else if (decoder.take("wait_group")) {
    out.run = bulk ? runWaitForBulk : runWaitForCopies;
    out.immediate = decoder.integer(0);
    decoder.takeFlag("read", kOnlyReads);
  } else if (bulk) {
    decodeBulkCopy(decoder);
  } else if (decoder.take("wait_all")) {
    out.run = runWaitForAllCopies;
  } else if (decoder.take("mbarrier")) {
    decoder.requireOneOf({"arrive"});
    decoder.takeType();
    out.run = decoder.take("noinc") ? runArriveAfterCopies<true> : runArriveAfterCopies<false>;
    decoder.addAddress(0, decoder.takeSpace());
  } else {
    decodeSmallCopy(decoder);
  }
  return true;
}

}  // namespace tilework::sim
