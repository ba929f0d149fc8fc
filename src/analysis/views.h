// Recovers the structure that pointer arithmetic hides.
//
//   rows = top + arange(BM);  load(a + rows[:, None] * stride + arange(BK)[None, :], mask=rows[:, None] < M)
//
// of 2-byte elements is the view with base `a`, origin 2 top stride, strides (2 stride, 2), and the one bound
// "index 0 < M - top". Offsets are exact by the language's rules, so the polynomials never wrap. Run opt::optimize
// first: it turns pointer tiles carried by loops into scalar offsets, which appear here as variables.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/polynomial.h"

namespace tilework::analysis {

/// Holds for the elements whose index along `axis` is below `limit`, if `isUpper`, or else not below it.
struct Bound {
  int axis = 0;
  bool isUpper = true;
  Polynomial limit;

  bool operator==(const Bound&) const = default;
};

/// Element (i, j, ...) is origin + i strides[0] + j strides[1]...
struct Affine {
  Polynomial origin;
  std::vector<Polynomial> strides;  ///< Zero along axes of extent 1.
  /// The formula is only known to be right for elements within all of these: `(top + arange) % M` equals
  /// `top + arange` until it wraps, and so does an index that `where`, `minimum` or `maximum` keeps in range.
  std::vector<Bound> unwrapped;

  bool isUniform() const;
};

struct View {
  ir::Value base;  ///< A scalar pointer: a parameter, unless pointers are loaded, selected or cast.
  Affine offset;   ///< In bytes.
};

/// A mask that is true where all bounds and all scalar conditions hold.
struct Box {
  std::vector<Bound> bounds;
  ir::Values conditions;
};

/// How many of the first indices along `axis` pass the box's upper bounds and its conditions, as an i32.
ir::Value emitValidCount(ir::Builder& builder, const Box& box, int axis, int extent,
                         const std::function<ir::Value(ir::Value)>& rename);

class Views {
 public:
  explicit Views(const ir::Function& fn) : fn_(fn) {}

  /// Each gives nothing for a tile without such a form: an access is then a gather, or needs its mask in full.
  std::optional<View> viewOf(ir::Value pointer);
  std::optional<Box> boxOf(ir::Value mask);
  std::optional<Affine> affineOf(ir::Value integer);
  /// For each axis of a shape op's operand, the axis of its result, or -1 for an axis of extent 1 that vanishes.
  std::optional<std::vector<int>> axesThrough(const ir::Op& op) const;

 private:
  std::optional<Affine> deriveAffine(const ir::Op& op);
  std::optional<Box> boxOfComparison(const ir::Op& op);
  Affine moved(Affine affine, const std::vector<int>& axes, ir::Value result) const;

  const ir::Function& fn_;
  std::map<ir::Value, std::optional<Affine>> affines_;
};

}  // namespace tilework::analysis
