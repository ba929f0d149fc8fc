// The state of lowering one kernel: where each value of the tile IR is in the vector IR.
#pragma once

#include <optional>
#include <vector>

#include "analysis/views.h"
#include "cpu/compile.h"
#include "cpu/extents.h"
#include "cpu/scratch.h"
#include "cpu/streaming.h"
#include "cpu/vector_builder.h"

namespace tilework::cpu {

/// A tile of rank 2 with contiguous rows, in scratch or not.
struct Located {
  ir::Value pointer;
  ir::Value rowBytes;  ///< An i64.
};

class Frame {
 public:
  /// Reads the parameters from the Context.
  Frame(const ir::Function& function, VectorBuilder& builder, ir::Value context, Program& program);

  const ir::Function& fn;  ///< The tile IR.
  VectorBuilder& b;
  analysis::Views views;
  ir::Table<ir::Value, ir::Value> scalars;
  /// The tiles that are in scratch now. Any other is computed from its operands.
  ir::Table<ir::Value, std::optional<Buffer>> homes;

  ir::Values scalarsOf(const ir::Values& values) const;
  ir::Value addressOf(const Buffer& buffer) { return b.offset(scratch_, buffer.offset); }
  /// As an i64.
  ir::Value valueOf(const analysis::Polynomial& polynomial);
  Located locate(const Buffer& buffer) { return {addressOf(buffer), b.i64(buffer.strides()[0])}; }
  /// An index as an i64 from 0 to `highest`.
  ir::Value clamped(const analysis::Polynomial& index, ir::Value highest);
  /// An i64: how many elements along the axis may have an effect. The others need not be computed.
  ir::Value usedExtent(ir::Value tile, int axis);
  /// Applies the region of a `reduce` or `scan` to scalars or vectors.
  ir::Values combine(const ir::Op& op, const ir::Values& earlier, const ir::Values& later);

  // The ops that talk to the launcher. Conditions and operands are scalars of the vector IR.
  void check(const ir::Op& assertion, ir::Value holds);
  void print(const ir::Op& op, const ir::Values& operands, const Buffer& through);
  ir::Value atomic(const ir::Op& op, const ir::Values& operands);
  /// Whether the access is a store that bypasses the cache for a row that starts here.
  ir::Value bypassesCache(const ir::Op& access, ir::Value start);
  void noteStore(const ir::Op& store);
  /// Whether stores must report what they change, since in a loop that waits they may write the same again and again.
  bool comparesStores() const { return waitingDepth_ > 0; }
  /// Takes the operands of a VectorBuilder::store that is to follow.
  void compareStore(ir::Value pointer, ir::Value value, ir::Value mask);
  void noteMaskedVector(const ir::Op& store);
  bool programsWait() const { return program_.waits; }
  void enterLoop(const ir::Op& loop);
  /// An i64 that changes with the steering values of a loop that may wait, given the scalars and tiles that it carries.
  ir::Value fingerprint(const ir::Op& loop, const ir::Values& carried, const std::vector<Buffer>& buffers);
  /// For a loop that may wait, `advanced` says whether the trip changed its fingerprint.
  void finishTrip(const ir::Op& loop, ir::Value advanced);
  void leaveLoop(const ir::Op& loop);

 private:
  ir::Value field(size_t offset) { return b.offset(context_, static_cast<int64_t>(offset)); }
  int siteOf(const ir::Op& op);
  void countStreamable(const ir::Op& store, int64_t bytes);
  void noteChange(ir::Value changed);
  ir::Values evaluate(const ir::Region& region, const ir::Shape& shape, std::map<ir::Value, ir::Value>& known);

  ir::Value context_;
  ir::Value scratch_;
  Program& program_;
  Extents extents_;
  Streaming streaming_;
  ir::Value bypassesCache_;
  int waitingDepth_ = 0;
};

}  // namespace tilework::cpu
