// Pipelines a tile whose rows are contiguous but start anywhere.
//
// The producer copies the aligned 16-byte vectors that cover each row, which are one more than the row has; the last
// goes to a second buffer. Before the consumer uses the slot, it shifts each row down into place. It has the time,
// since the previous trip's product is still running, and the producer never waits for its data.
#pragma once

#include "gpu/tensor_access.h"

namespace tilework::gpu {

class UnalignedRows {
 public:
  /// For a load whose buffer has `tile`, if nothing wider than single elements could otherwise be copied.
  static std::optional<UnalignedRows> find(const ir::Function& fn, const analysis::Alignments& alignments,
                                           TensorAccesses& accesses, const ir::Op& load, const Panels& tile);

  /// Of the buffer that must follow the tile's own.
  Panels overflow() const;
  void emitCopies(ir::Builder& builder, const TensorAccess::Rename& rename, ir::Value use, int buffer) const;
  /// A `realign` takes the low bits of the first address and of the row stride, a row's valid bytes, and the use.
  void emitRealign(ir::Builder& builder, const TensorAccess::Rename& rename, ir::Value use, int buffer) const;

 private:
  struct Scalars {
    ir::Value origin;
    ir::Value stride;
    ir::Value lowAddress;
    ir::Value lowStride;
    ir::Value validBytes;
  };
  Scalars emitScalars(ir::Builder& builder, const TensorAccess::Rename& rename) const;

  MaskedView access_;
  Panels tile_;
  ir::Scalar element_ = ir::Scalar::I8;
};

}  // namespace tilework::gpu
