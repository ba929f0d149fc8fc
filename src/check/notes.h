// What the checker knows about one element: which argument a pointer comes from, and why a value cannot be trusted.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tilework::check {

/// Where two meet, the later one here is kept.
enum class Flaw : uint8_t {
  None,
  Overflow,  ///< Matters only in an address, since hashes wrap on purpose.
  Nan,
  FalseHint,
  OutsideView,
  ZeroDivisor,
  MaskedOff,
  Reported,  ///< Comes from a mistake that has its finding, and must not cause more.
};

/// From the top: the flaw, the step at which it arose, a detail, and the origin. The larger of two has the worse flaw.
using Note = uint64_t;

inline constexpr int kOriginBits = 12;
inline constexpr int kDetailBits = 26;
inline constexpr int kStepBits = 23;
inline constexpr Note kOriginMask = (Note{1} << kOriginBits) - 1;
inline constexpr Note kDetailMask = (Note{1} << kDetailBits) - 1;

/// The detail is the element of the step's tile. For an overflow, it is how many times the value has wrapped.
constexpr Note noteFor(Flaw flaw, size_t step = 0, uint64_t detail = 0) {
  return ((static_cast<Note>(flaw) << kStepBits | step) << kDetailBits | (detail & kDetailMask)) << kOriginBits;
}

constexpr Flaw flawOf(Note note) { return static_cast<Flaw>(note >> (kOriginBits + kDetailBits + kStepBits)); }
constexpr size_t stepOf(Note note) { return note >> (kOriginBits + kDetailBits) & ((Note{1} << kStepBits) - 1); }
constexpr size_t detailOf(Note note) { return note >> kOriginBits & kDetailMask; }

/// Whether the value could as well be any other.
constexpr bool isUndefined(Note note) { return flawOf(note) > Flaw::Nan; }

/// One more than the index of the pointer's parameter, and 0 if that is not known.
constexpr Note originOf(Note note) { return note & kOriginMask; }
constexpr Note withoutOrigin(Note note) { return note & ~kOriginMask; }

}  // namespace tilework::check
