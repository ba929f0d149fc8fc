// Loads, stores and atomics, on LDS and on global memory.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "ir/printer.h"
#include "sim/amd/context.h"

namespace tilework::sim::amd {
namespace {

using ir::Opcode;

constexpr int kWidestAccess = 16;
alignas(kWidestAccess) constexpr std::array<std::byte, kWidestAccess> kZeros{};

const char* nameOf(AccessKind kind) {
  return kind == AccessKind::Read ? "read" : kind == AccessKind::Write ? "write" : "atomic access";
}

/// The accesses of one instruction, whose first input is the address and whose `immediate` is the alignment.
class Accessor {
 public:
  Accessor(const Context& context, bool isShared, AccessKind kind, size_t bytes)
      : context_(context), block_(context.block), isShared_(isShared), kind_(kind), bytes_(bytes) {}

  /// Checks and records a lane's access, and returns its bytes. A write passes what it is about to store.
  std::byte* reach(int lane, const std::byte* stored = nullptr) {
    lane_ = lane;
    address_ = context_.input(0)[lane];
    if (address_ % context_.instruction.immediate != 0)
      context_.fault(lane, "sim-misaligned", "{} is not aligned to {} bytes", where(), context_.instruction.immediate);
    if (isShared_ && !isWithin(0, block_.shared.size())) reportOutOfRange();
    std::byte* data = isShared_ ? &block_.shared[address_] : reinterpret_cast<std::byte*>(address_);
    if (isShared_ || isWritableGlobal(stored != nullptr))
      track(stored != nullptr && std::memcmp(data, stored, bytes_) == 0);
    return data;
  }

  void write(std::byte* data, const void* stored) const {
    if (!isShared_ && std::memcmp(data, stored, bytes_) != 0) ++block_.grid.changes;
    std::memcpy(data, stored, bytes_);
  }

 private:
  static uint64_t startOf(const MemoryRange& range) { return reinterpret_cast<uint64_t>(range.begin); }
  bool isWithin(uint64_t start, uint64_t size) const { return bytes_ <= size && address_ - start <= size - bytes_; }

  std::string where() const {
    std::string text = strf("{} address {:#x}", isShared_ ? "shared" : "global", address_);
    const auto& memory = block_.grid.launch.memory;
    if (isShared_ || !memory || memory->empty()) return text;
    const MemoryRange& nearest = std::ranges::min_element(*memory, {}, [&](const MemoryRange& range) {
      return address_ < startOf(range) ? startOf(range) - address_
                                       : address_ - std::min(address_, startOf(range) + range.bytes - 1);
    })[0];
    return strf("{} (byte {} of '{}', which has {})", text, static_cast<int64_t>(address_ - startOf(nearest)),
                nearest.name, nearest.bytes);
  }

  [[noreturn]] void reportOutOfRange() const {
    context_.fault(lane_, "sim-out-of-range", "a {} of {} bytes at {} is out of range", nameOf(kind_), bytes_, where());
  }

  bool isWritableGlobal(bool writes) const {
    bool isMapped = isWithin(reinterpret_cast<uint64_t>(kZeros.data()), kZeros.size());
    const auto& memory = block_.grid.launch.memory;
    if (!isMapped && !memory) return true;
    for (size_t i = 0; memory && i < memory->size(); ++i) {
      const MemoryRange& range = (*memory)[i];
      if (!isWithin(startOf(range), range.bytes)) continue;
      if (range.writable) return true;
      isMapped = true;
    }
    if (!isMapped) reportOutOfRange();
    if (writes) context_.fault(lane_, "sim-read-only", "{} is read-only", where());
    return false;
  }

  /// The duplicate indices of one scatter in the source may store different values.
  bool isSameScatter(const Access& write) const {
    const Code& code = block_.grid.code;
    const ir::Location location = code.function[context_.instruction.source].location;
    return !isShared_ && write.time != 0 && location &&
           location == code.function[code.instructions[write.pc].source].location;
  }

  void track(bool isSameValue) const {
    const Wave& wave = context_.wave;
    const Access access{block_.now, wave.pc - 1, static_cast<uint8_t>(wave.index), static_cast<uint8_t>(lane_), kind_};
    // A wave's global accesses reach memory in order.
    const Horizon horizon{block_.syncedAt, isShared_ ? wave.syncedAt : block_.now};
    Shadow& shadow = isShared_ ? block_.sharedShadow : block_.globalShadow;
    for (size_t done = 0; done < bytes_; done += shadow.grain()) {
      Shadow::Cell& cell = shadow.cellAt(address_ + done);
      if (isShared_ && kind_ == AccessKind::Read && cell.lastWrite().time == 0)
        context_.fault(lane_, "sim-uninitialized", "a read at {} finds bytes that were never written", where());
      const bool mayOverwrite = kind_ == AccessKind::Write && (isSameValue || isSameScatter(cell.lastWrite()));
      if (const Access* earlier = Shadow::conflictIn(cell, access, horizon, mayOverwrite)) reportRace(*earlier);
      Shadow::record(cell, access, horizon);
    }
  }

  [[noreturn]] void reportRace(const Access& earlier) const {
    const ir::Function& fn = block_.grid.code.function;
    const ir::OpId source = block_.grid.code.instructions[earlier.pc].source;
    const SourceSpan& span = fn[fn[source].location];
    Error error =
        context_.error(lane_, isShared_ ? "sim-shared-race" : "sim-global-race",
                       strf("a {} at {} races with another thread's {}", nameOf(kind_), where(), nameOf(earlier.kind)));
    error.addNote(strf("the earlier {} is by {}\n  {}{}", nameOf(earlier.kind),
                       earlier.wave == Access::kSeveral ? "several waves" : strf("wave {}", earlier.wave),
                       ir::printOp(fn, source), span ? "\nat" : ""),
                  span);
    throw std::move(error);
  }

  const Context& context_;
  Block& block_;
  bool isShared_;
  AccessKind kind_;
  size_t bytes_;
  int lane_ = 0;
  uint64_t address_ = 0;
};

template <bool IsShared, AccessKind Kind>
void runLoad(Context& context) {
  const size_t count = context.instruction.results.size();
  const size_t bytes = bytesOf(context.instruction.scalar.result);
  Accessor accessor(context, IsShared, Kind, count * bytes);
  for (const int lane : context.lanes()) {
    const std::byte* data = accessor.reach(lane);
    for (size_t i = 0; i < count; ++i) std::memcpy(&(context.result(i)[lane] = 0), data + i * bytes, bytes);
  }
  context.wave.polled |= Kind == AccessKind::Atomic;
}

template <bool IsShared>
void runStore(Context& context) {
  const size_t count = context.instruction.inputs.size() - 1;
  const size_t bytes = bytesOf(context.instruction.scalar.operand);
  Accessor accessor(context, IsShared, AccessKind::Write, count * bytes);
  for (const int lane : context.lanes()) {
    std::array<std::byte, kWidestAccess> stored{};
    for (size_t i = 0; i < count; ++i) std::memcpy(&stored[i * bytes], &context.input(i + 1)[lane], bytes);
    accessor.write(accessor.reach(lane, stored.data()), stored.data());
  }
}

uint64_t updated(const ir::ScalarOp& op, uint64_t old, uint64_t operand, uint64_t desired) {
  static constexpr std::array kOps{Opcode::Add,  Opcode::And,  Opcode::Or,   Opcode::Xor,
                                   Opcode::MinS, Opcode::MinU, Opcode::MaxS, Opcode::MaxU};
  if (op.code == Opcode::AtomicCas) return old == operand ? desired : old;
  if (static_cast<ir::AtomicKind>(op.attr) == ir::AtomicKind::Exchange) return operand;
  return ir::ScalarOp{isFloat(op.result) ? Opcode::FAdd : kOps[op.attr], op.result, op.result, 0}(old, operand);
}

void runAtomic(Context& context) {
  const Instruction& in = context.instruction;
  const size_t bytes = bytesOf(in.scalar.result);
  Accessor accessor(context, false, AccessKind::Atomic, bytes);
  for (const int lane : context.lanes()) {
    std::byte* data = accessor.reach(lane, kZeros.data());
    uint64_t& old = context.result()[lane] = 0;
    std::memcpy(&old, data, bytes);
    const uint64_t next = updated(in.scalar, old, context.input(2)[lane], context.input(in.inputs.size() - 1)[lane]);
    accessor.write(data, &next);
  }
  context.wave.polled = true;
}

void runZerosAddress(Context& context) {
  std::fill_n(context.result(), context.width, reinterpret_cast<uint64_t>(kZeros.data()));
}

/// An address in LDS is its offset.
void runSharedAddress(Context& context) { std::copy_n(context.input(0), context.width, context.result()); }

}  // namespace

bool decodeAccess(const ir::Op& op, Instruction& out, Code& code) {
  const std::string& text = op.text;
  if (text == "getelementptr i8, ptr addrspace(1) @tw.zeros, i32 0") out.run = runZerosAddress;
  if (text == "getelementptr i8, ptr addrspace(3) @tw.shared, $0") out.run = runSharedAddress;
  if (out.run != nullptr) return true;

  const bool isAtomic = op.code == Opcode::Atomic || op.code == Opcode::AtomicCas;
  const bool isShared = text.find(", ptr addrspace(3) #0, align ") != std::string::npos;
  if (!isAtomic && !isShared && text.find(", ptr addrspace(1) #0, align ") == std::string::npos) return false;
  size_t bytes = out.results.size() * bytesOf(out.scalar.result);
  if (isAtomic) {
    out.run = runAtomic;
  } else if (text.starts_with("load ")) {
    out.run = isShared                             ? runLoad<true, AccessKind::Read>
              : text.starts_with("load volatile ") ? runLoad<false, AccessKind::Atomic>
                                                   : runLoad<false, AccessKind::Read>;
  } else if (text.starts_with("store $1,")) {
    out.run = isShared ? runStore<true> : runStore<false>;
    bytes = (out.inputs.size() - 1) * bytesOf(out.scalar.operand);
  }
  out.immediate = isAtomic ? bytes : std::atoi(text.c_str() + text.find("align") + std::size("align"));
  int& narrowest = isShared ? code.narrowestShared : code.narrowestGlobal;
  narrowest = std::min(narrowest, static_cast<int>(bytes));
  return out.run != nullptr && bytes <= kWidestAccess && out.immediate == bytes;
}

}  // namespace tilework::sim::amd
