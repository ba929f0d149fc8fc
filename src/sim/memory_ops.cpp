// Loads, stores, atomics and fences.
#include <algorithm>
#include <cstring>

#include "sim/context.h"
#include "sim/decoder.h"

namespace tilework::sim {
namespace {

using In = const Instruction&;
using Bits = uint64_t;

constexpr uint32_t kStrong = 1;  ///< Volatile, relaxed or more: meant to meet other threads' accesses.
constexpr uint32_t kAcquires = 2;
constexpr uint32_t kReleases = 4;
constexpr uint32_t kFencesShared = 8;
constexpr uint32_t kFencesGlobal = 16;

constexpr size_t kWidestAccess = 16;
using Vector = std::array<std::byte, kWidestAccess + sizeof(Bits)>;

Bits readElement(const std::byte* data, size_t bytes) {
  Bits value = 0;
  std::memcpy(&value, data, bytes);
  return value;
}

void applyOrdering(Context& context) {
  if (context.instruction.has(kReleases)) context.release(context.block.releasedByAtomics, context.active);
  if (context.instruction.has(kAcquires)) context.warp.knowledge.join(context.block.releasedByAtomics);
}

Step runLoad(Context& context) {
  In in = context.instruction;
  const size_t size = in.type.bytes();
  const size_t count = in.results.size();
  const AccessKind kind = in.has(kStrong) ? AccessKind::AtomicLoad : AccessKind::Load;
  applyOrdering(context);
  context.warp.polled |= in.has(kStrong);
  for (const int lane : context.lanes()) {
    const Location location = context.location(0, lane);
    context.requireAligned(location, size * count, lane);
    const std::byte* data = context.access(location, size * count, kind, lane);
    for (size_t index = 0; index < count; ++index) {
      const Bits value = readElement(data + index * size, size);
      context.result(index)[lane] = in.type.isSigned() ? extended(value, in.type) : value;
    }
  }
  return Step::Done;
}

Step runStore(Context& context) {
  In in = context.instruction;
  const size_t size = in.type.bytes();
  const size_t count = in.inputs.size();
  for (const int lane : context.lanes()) {
    Vector data;
    for (size_t index = 0; index < count; ++index) {
      std::memcpy(&data[index * size], &context.input(index)[lane], sizeof(Bits));
    }
    const Location location = context.location(0, lane);
    context.requireAligned(location, size * count, lane);
    context.store(location, size * count, in.has(kStrong) ? AccessKind::Atomic : AccessKind::Store, lane, data.data());
  }
  applyOrdering(context);
  return Step::Done;
}

/// `immediate` is the number of elements. A second input per element is compare-and-swap's new value.
Step runAtomic(Context& context) {
  In in = context.instruction;
  const size_t size = in.type.bytes();
  const size_t count = in.immediate;
  applyOrdering(context);
  context.warp.polled |= !in.results.empty();
  for (const int lane : context.lanes()) {
    const Location location = context.location(0, lane);
    context.requireAligned(location, size * count, lane);
    std::byte* data = context.access(location, size * count, AccessKind::Atomic, lane);
    for (size_t index = 0; index < count; ++index, data += size) {
      const Bits old = readElement(data, size);
      Bits updated = in.bitsFunction(in, old, context.input(index)[lane], context.input(in.inputs.size() - 1)[lane]);
      // On global memory, and only there, an f32 addition flushes subnormals.
      if (in.type.format == Format::F32 && location.space == Space::Global) {
        const Bits operand = flushed(context.input(index)[lane], Format::F32);
        updated = flushed(in.bitsFunction(in, flushed(old, Format::F32), operand, 0), Format::F32);
      }
      if (lowBits(updated ^ old, static_cast<int>(size) * 8) != 0) ++context.block.grid.changes;
      std::memcpy(data, &updated, size);
      if (!in.results.empty()) context.result(index)[lane] = old;
    }
  }
  return Step::Done;
}

Step runFence(Context& context) {
  applyOrdering(context);
  Knowledge& knowledge = context.warp.knowledge;
  const auto cover = [&](VectorClock& fenced) {
    fenced.join(knowledge.finished);
    fenced.advanceLanes(context.warp.id, context.active, context.now());
  };
  if (context.instruction.has(kFencesShared)) cover(knowledge.fencedShared);
  if (context.instruction.has(kFencesGlobal)) cover(knowledge.fencedGlobal);
  return Step::Done;
}

Bits combineFloats(In in, Bits old, Bits value, Bits) {
  Bits result = 0;
  for (int shift = 0; shift < in.type.bits * in.type.count; shift += in.type.bits) {
    const Format format = in.type.format;
    const double combined = in.floatFunction(floatValue(old >> shift, format), floatValue(value >> shift, format), 0);
    result |= floatBits(combined, format) << shift;
  }
  return result;
}

bool isBelow(In in, Bits a, Bits b) {
  const Bits bias = in.type.isSigned() ? Bits{1} << 63 : 0;
  return extended(a, in.type) + bias < extended(b, in.type) + bias;
}

struct AtomicOp {
  std::string_view name;
  BitsFunction onIntegers;
  FloatFunction onFloats = nullptr;
};

constexpr AtomicOp kAtomicOps[] = {
    {"add", [](In, Bits old, Bits b, Bits) { return old + b; }, [](double a, double b, double) { return a + b; }},
    {"min", [](In in, Bits old, Bits b, Bits) { return isBelow(in, b, old) ? b : old; },
     [](double a, double b, double) { return floatMin(a, b); }},
    {"max", [](In in, Bits old, Bits b, Bits) { return isBelow(in, old, b) ? b : old; },
     [](double a, double b, double) { return floatMax(a, b); }},
    {"and", [](In, Bits old, Bits b, Bits) { return old & b; }},
    {"or", [](In, Bits old, Bits b, Bits) { return old | b; }},
    {"xor", [](In, Bits old, Bits b, Bits) { return old ^ b; }},
    {"exch", [](In, Bits, Bits b, Bits) { return b; }},
    {"cas", [](In in, Bits old, Bits b, Bits c) { return old == lowBits(b, in.type.bits) ? c : old; }},
    {"inc", [](In in, Bits old, Bits b, Bits) { return isBelow(in, old, b) ? old + 1 : 0; }},
    {"dec", [](In in, Bits old, Bits b, Bits) { return old == 0 || isBelow(in, b, old) ? b : old - 1; }},
};

void takeOrdering(Decoder& decoder) {
  decoder.takeFlag("volatile", kStrong);
  decoder.takeFlag("relaxed", kStrong);
  decoder.takeFlag("acquire", kStrong | kAcquires);
  decoder.takeFlag("release", kStrong | kReleases);
  decoder.takeFlag("acq_rel", kStrong | kAcquires | kReleases);
  decoder.takeOneOf({"cta", "cluster", "gpu", "sys"});
}

/// Takes all that loads, stores and atomics share. Returns the number of elements.
size_t takeAccess(Decoder& decoder, size_t operands) {
  takeOrdering(decoder);
  decoder.expectOperands(operands + (decoder.take("L2::cache_hint") ? 1 : 0));
  while (decoder.takeStartingWith("L1::") || decoder.takeStartingWith("L2::") ||
         decoder.takeOneOf({"weak", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"})) {
  }
  decoder.out().type = decoder.takeType();
  const auto vector = decoder.takeOneOf({"v2", "v4", "v8"});
  const size_t count = vector ? 2U << *vector : 1;
  const size_t bytes = count * decoder.out().type.bytes();
  if (bytes == 0 || bytes > kWidestAccess) decoder.unsupported(strf("an access of {} bytes", bytes));
  return count;
}

void requireCount(const Decoder& decoder, size_t found, size_t count) {
  if (found != count) decoder.malformed(strf("expected {} elements, found {}", count, found));
}

void decodeAtomic(Decoder& decoder) {
  Instruction& out = decoder.out();
  const auto* op = std::find_if(std::begin(kAtomicOps), std::end(kAtomicOps),
                                [&](const AtomicOp& candidate) { return decoder.take(candidate.name); });
  if (op == std::end(kAtomicOps)) decoder.unsupported("this atomic operation");
  const size_t address = decoder.opcode() == "atom" ? 1 : 0;
  const bool swaps = op->name == "cas";
  const size_t count = takeAccess(decoder, address + (swaps ? 3 : 2));
  decoder.take("noftz");
  if (out.type.isFloat() && op->onFloats == nullptr) decoder.unsupported("this atomic operation on floats");
  out.run = runAtomic;
  out.immediate = count;
  out.bitsFunction = out.type.isFloat() ? combineFloats : op->onIntegers;
  out.floatFunction = op->onFloats;
  if (address == 1) requireCount(decoder, decoder.addResults(0), count);
  decoder.addAddress(address, decoder.takeSpace());
  requireCount(decoder, decoder.addInputs(address + 1, out.type), count);
  if (swaps) decoder.addInputs(address + 2, out.type);
}

void decodeFence(Decoder& decoder) {
  Instruction& out = decoder.out();
  out.run = runFence;
  takeOrdering(decoder);
  if (decoder.take("mbarrier_init")) {
    out.flags = 0;  // The barrier.cluster that must follow releases the initialisation anyway.
  } else if (decoder.take("proxy")) {
    decoder.requireOneOf({"async"});
    const Space space = decoder.takeSpace();
    out.flags = (space != Space::Global ? kFencesShared : 0) | (space != Space::Shared ? kFencesGlobal : 0);
  } else if (decoder.takeOneOf({"sc", "gl"}) || out.flags == 0) {
    out.flags = kAcquires | kReleases;
  }
}

}  // namespace

bool decodeMemory(Decoder& decoder) {
  Instruction& out = decoder.out();
  const std::string_view opcode = decoder.opcode();
  if (opcode == "ld" || opcode == "ldu") {
    out.run = runLoad;
    requireCount(decoder, decoder.addResults(0), takeAccess(decoder, 2));
    decoder.addAddress(1, decoder.takeSpace());
  } else if (opcode == "st") {
    out.run = runStore;
    const size_t count = takeAccess(decoder, 2);
    decoder.addAddress(0, decoder.takeSpace());
    requireCount(decoder, decoder.addInputs(1, out.type), count);
  } else if (opcode == "atom" || opcode == "red") {
    decodeAtomic(decoder);
  } else if (opcode == "fence" || opcode == "membar") {
    decodeFence(decoder);
  } else {
    return false;
  }
  return true;
}

}  // namespace tilework::sim
