#include "interp/memory.h"

#include <array>
#include <cstring>

#include "ir/scalar.h"
#include "support/error.h"

namespace tilework::interp {
namespace {

using namespace ir;

bool holds(const MemoryRange& range, uint64_t address, uint64_t bytes) {
  return address >= range.begin && address < range.end && range.end - address >= bytes;
}

/// Calls `use` with a zero of the unsigned type of that size.
template <typename Use>
auto withWord(int bytes, Use use) {
  switch (bytes) {
    case 1: return use(uint8_t{});
    case 2: return use(uint16_t{});
    case 4: return use(uint32_t{});
    default: return use(uint64_t{});
  }
}

}  // namespace

void* Memory::reach(uint64_t address, uint64_t bytes, bool writing) {
  void* const pointer = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  if (!ranges_ || (holds(recent_, address, bytes) && (recent_.writable || !writing))) return pointer;
  bool readOnly = false;
  for (const MemoryRange& range : *ranges_) {
    if (!holds(range, address, bytes)) continue;
    recent_ = range;
    if (range.writable || !writing) return pointer;
    readOnly = true;
  }
  if (readOnly) userError("read-only", "a write to {:#x} goes to a read-only argument", address);
  userError("out-of-bounds", "a {} of {} bytes at {:#x} is outside every argument", writing ? "write" : "read", bytes,
            address);
}

uint64_t Memory::read(uint64_t address, Scalar type) {
  const void* const place = reach(address, bytesOf(type), false);
  const uint64_t bits = withWord(bytesOf(type), [&](auto word) -> uint64_t {
    std::memcpy(&word, place, sizeof word);
    return word;
  });
  return type == Scalar::I1 && bits != 0 ? 1 : bits;
}

void Memory::write(uint64_t address, Scalar type, uint64_t bits) {
  void* const place = reach(address, bytesOf(type), true);
  withWord(bytesOf(type), [&](auto old) {
    const auto word = static_cast<decltype(old)>(bits);
    std::memcpy(&old, place, sizeof old);
    std::memcpy(place, &word, sizeof word);
    version_ += old != word ? 1 : 0;
  });
}

uint64_t atomicUpdate(AtomicKind kind, Scalar type, uint64_t old, uint64_t operand) {
  static constexpr std::array kCodes{Opcode::Add,  Opcode::And,  Opcode::Or,   Opcode::Xor,
                                     Opcode::MinS, Opcode::MinU, Opcode::MaxS, Opcode::MaxU};
  if (kind == AtomicKind::Exchange) return operand;
  return ScalarOp{isFloat(type) ? Opcode::FAdd : kCodes[static_cast<size_t>(kind)], type, type, 0}(old, operand);
}

}  // namespace tilework::interp
