// Raises a masked access through pointers to copies by the copy engine, which takes a tensor map and coordinates.
//
// The launcher must be able to compute the map, but a mask's bounds are often known only on the device. So the map is
// a window no larger than the tile, and the coordinates slide the tile along it: to keep v of T rows, the copy starts
// at row T - v, and the rows beyond the window's end are filled with zeros. Two more dimensions, with strides of 16
// and 2^34 bytes, then carry the window to any address. A mask with a lower bound too, as descriptors have, needs the
// real extent instead, so that must be a function of the arguments.
#pragma once

#include <optional>
#include <string>

#include "analysis/alignment.h"
#include "analysis/nesting.h"
#include "analysis/ranges.h"
#include "analysis/views.h"
#include "gpu/schedule.h"

namespace tilework::gpu {

struct TensorAccess {
  struct Dimension {
    int extent = 0;  ///< Of the tile.
    analysis::Polynomial stride;
    std::vector<analysis::Polynomial> uppers;   ///< Indices below all of these are valid.
    std::optional<analysis::Polynomial> lower;  ///< With exactly one upper bound.
    bool fits32Bits = false;                    ///< Its bounds do.
  };
  using Rename = std::function<ir::Value(ir::Value)>;

  TensorMap map;  ///< Its box is not chosen yet.
  std::vector<Dimension> dimensions;
  analysis::Polynomial origin;
  ir::Values conditions;
  bool hasOffsetDimensions = true;
  /// What the copy engine cannot express. It serves only the tiles that lie wholly within these.
  std::vector<analysis::Bound> guards;
  ir::Values moving;  ///< The variables that change with each trip of the innermost loop.

  /// The scalars that the coordinates are computed from.
  ir::Values variables() const;
  ir::Value emitGuard(ir::Builder& builder, const Rename& rename) const;
  ir::Values emitCoordinates(ir::Builder& builder, const Rename& rename) const;
};

/// Nothing unless all its variables are parameters.
std::optional<LaunchFormula> formulaOf(const ir::Function& fn, const analysis::Polynomial& polynomial);

/// The two dimensions that carry a window to any address, and their coordinates for an i64 offset in bytes. Unless all
/// `conditions` hold, the coordinates are off the map.
void addOffsetDimensions(TensorMapRecipe& recipe);
ir::Values emitOffsetCoordinates(ir::Builder& builder, ir::Value offset, const ir::Values& conditions = {});

struct MaskedView {
  analysis::View view;  ///< Its `unwrapped` bounds are those that remain to be checked.
  analysis::Box box;
};

class TensorAccesses {
 public:
  TensorAccesses(const ir::Function& fn, const analysis::Nesting& nesting, const analysis::Alignments& alignments);

  /// For a load or store whose `innerAxis` must be contiguous. If there is none, `whyNot` says why.
  std::optional<TensorAccess> raise(ir::OpId id, int innerAxis, std::string& whyNot);
  /// The view and box of a load or store. Wrapped elements that reach nothing count as masked.
  std::optional<MaskedView> maskedViewOf(const ir::Op& op, std::string& whyNot);

 private:
  bool isMultipleOf16(const analysis::Polynomial& polynomial) const;
  bool isNonNegative(const analysis::Polynomial& polynomial);
  bool fits32Bits(const analysis::Polynomial& polynomial);
  void takeBounds(TensorAccess& access, size_t dimension, const ir::Op& op, const std::vector<analysis::Bound>& bounds);

  const ir::Function& fn_;
  const analysis::Nesting& nesting_;
  const analysis::Alignments& alignments_;
  analysis::Views views_;
  analysis::Ranges ranges_;
};

}  // namespace tilework::gpu
