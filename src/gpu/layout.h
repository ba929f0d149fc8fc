// Which thread and register hold each element of a tile.
//
// Every extent is a power of two, so an element's row-major index is a string of bits, and a layout is a linear map
// over GF(2) from the bits of (register, lane, warp) to those bits. In a 16x16 tile, index bits 0-3 are the column and
// 4-7 the row. If each thread holds 4 neighbours in a row, in 2 warps:
//
//   registers  0b00000011        columns 1 and 2
//   lanes      4, 8, 16, 32, 64  columns 4 and 8, then rows 1, 2 and 4
//   warps      128               row 8
//
// Lane 5 = 0b101 of warp 1 then holds, in register 2, element 2 ^ (4 ^ 16) ^ 128: row 9, column 6. A lane or warp bit
// that maps to 0 makes copies. Registers take the index bits that remain, in rising order, so two layouts that differ
// only in the order of their registers are the same layout.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "ir/function.h"

namespace tilework::gpu {

/// One bit of an element's index, a set of them, or a byte offset.
using Bits = uint32_t;

/// The widest access that a thread can make.
inline constexpr int kVectorBytes = 16;
/// The narrowest that it can copy to shared memory without waiting.
inline constexpr int kLeastCopyBytes = 4;

inline int log2Of(int64_t powerOfTwo) { return std::countr_zero(static_cast<uint64_t>(powerOfTwo)); }
/// The single bits of `bits`, lowest first.
std::vector<Bits> split(Bits bits);
Bits unionOf(const std::vector<Bits>& list);
/// The XOR of the images that the bits of `selector` pick.
Bits combine(const std::vector<Bits>& images, uint32_t selector);
/// The index bits that hold an element's position along `axis`.
Bits axisBits(const ir::Shape& shape, int axis);
/// Runs `visit` on each subset of `bits`, in rising order.
void forEachSubset(Bits bits, const std::function<void(Bits)>& visit);

struct Layout {
  Bits registers = 0;
  std::vector<Bits> lanes;
  std::vector<Bits> warps;

  int registerCount() const { return 1 << std::popcount(registers); }
  /// The register in which a thread holds the element with these index bits; other bits are ignored.
  int registerOf(Bits index) const;
  /// The images of the bits of the thread's index: lanes, then warps.
  std::vector<Bits> threads() const;
  /// The bits of the thread's index that only make copies. The threads in which they are all 0 own the elements.
  uint32_t copyBits() const;
  /// How many neighbours along `axis` each thread holds.
  int run(const ir::Shape& shape, int axis) const;
  /// Renames each index bit; one that becomes 0 is dropped from the registers, or turns threads into copies.
  Layout renamed(const std::function<Bits(Bits)>& rename) const;

  bool operator==(const Layout&) const = default;
};

std::string toString(const Layout& layout);

/// The threads that run a piece of code together.
struct Team {
  int warps = 4;
  int lanes = 32;

  int threads() const { return warps * lanes; }
};

/// Each thread holds runs of `run` along `axis`; lanes and then warps continue along it, and then along the other axes.
Layout blockedLayout(const ir::Shape& shape, int axis, int run, Team team);

/// The layout with these images of the bits of a thread's index.
Layout layoutOfThreads(const ir::Shape& shape, std::span<const int64_t> threads, int lanes);

/// The same as a blocked layout, but with the elements of each warp kept as `like` has them, so that converting needs
/// no block barrier.
Layout blockedWithinWarps(const ir::Shape& shape, int axis, int run, const Layout& like);

/// For an op that only moves elements, the index bit of its operand that a bit of its result's index stands for, or 0.
/// For a reduction, the same for the bits that remain.
Bits operandBit(const ir::Function& fn, const ir::Op& op, Bits resultBit);

/// The layout that such an op's operand must have for it to give `result` with no data leaving a thread.
Layout operandLayout(const ir::Function& fn, const ir::Op& op, const Layout& result);

/// What a transpose, split or reduction naturally makes of an operand in `operand`.
Layout resultLayout(const ir::Function& fn, const ir::Op& op, const Layout& operand);

}  // namespace tilework::gpu
