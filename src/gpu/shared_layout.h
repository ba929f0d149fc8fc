// Where a tile's elements lie in shared memory, and the cheapest way to move them to and from registers.
#pragma once

#include <climits>
#include <vector>

#include "gpu/layout.h"

namespace tilework::gpu {

/// A linear map over GF(2) from an element's index to its byte offset. A swizzle is an image with two bits set.
struct SharedLayout {
  int elementBytes = 0;
  std::vector<Bits> offsets;  ///< Of each index bit.

  Bits offsetOf(Bits index) const { return combine(offsets, index); }
  /// The index bits that lie side by side from offset 0, up to a vector, as long as no other bit disturbs them.
  std::vector<Bits> contiguousBits() const;
};

/// What the tensor cores are told of an operand in shared memory.
struct SharedMatrix {
  SharedLayout layout;
  int innerAxis = 0;
  int swizzleBytes = 0;
  /// From one panel to the next, and from eight rows to the next eight. Without a swizzle, they are the steps along the
  /// depth and across it.
  int leadingBytes = 0;
  int strideBytes = 0;
};

/// The arrangement that the tensor cores and the copy engine read and write. The inner axis is cut into panels of at
/// most 128 bytes; a panel holds all rows; and the 16-byte pieces of a row are permuted by the row's number.
struct Panels {
  ir::Shape shape;
  int innerAxis = 0;
  int elementBytes = 0;

  int rows() const { return static_cast<int>(ir::elementCount(shape)) / shape[innerAxis]; }
  int rowBytes() const;
  int swizzleBytes() const { return rowBytes() >= 32 && rows() >= 8 ? rowBytes() : 0; }
  int panelBytes() const { return rows() * rowBytes(); }
  int bytes() const { return static_cast<int>(ir::elementCount(shape)) * elementBytes; }
  SharedLayout layout() const;
  SharedMatrix matrix() const { return {layout(), innerAxis, swizzleBytes(), panelBytes(), 8 * rowBytes()}; }

  bool operator==(const Panels&) const = default;
};

/// One instruction's worth of moving a tile between registers and shared memory.
struct Transfer {
  enum Kind : uint8_t { Vector, Matrix, TransposedMatrix };
  Kind kind = Vector;
  /// The index bits that one instruction covers in each thread, in the order of the data.
  std::vector<Bits> elements;
  /// The index bits behind the address that each lane supplies.
  std::vector<Bits> addressLanes;
  int cost = 0;  ///< Cycles of the shared-memory pipe, for all of a warp's registers.
};

/// `fixed` are register bits that one instruction must not cover. Matrices cover the `preferred` ones first.
Transfer planTransfer(const Layout& layout, const SharedLayout& shared, Bits fixed = 0, bool mayUseMatrices = true,
                      const std::vector<Bits>& preferred = {});

/// How many lanes of that transfer meet in one bank; 1 if none do.
int conflictsOf(const Layout& layout, const SharedLayout& shared, Bits fixed = 0, bool mayUseMatrices = true);

/// For moving a tile between panels with different inner axes. Each thread holds a block, so both sides use vectors.
Layout transposingLayout(const Panels& from, const Panels& to, Team team);

/// A change of layout through scratch memory, a piece at a time. The two layouts may use any set of index bits.
struct Exchange {
  bool withinWarps = false;  ///< No element changes warp: each warp has its own `bytes` of scratch.
  Bits rounds = 0;           ///< The readers' register bits that select the piece.
  SharedLayout shared;
  int bytes = 0;
};

/// Limits on the whole team's scratch, kept where the layouts allow.
struct ScratchLimits {
  int preferred = INT_MAX;
  /// Beyond this, threads take turns to write. Those that wait hold both tiles, which takes registers.
  int most = INT_MAX;
};

Exchange planExchange(const Layout& from, const Layout& to, int elementBytes, bool withinWarps, ScratchLimits limits,
                      bool mayUseMatrices = true);

}  // namespace tilework::gpu
