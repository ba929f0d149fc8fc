// Builds thread IR. Its rules float constants outwards, so that a thread's many addresses become a few registers plus
// immediate offsets, and they cancel packing against unpacking.
#pragma once

#include <utility>

#include "gpu/layout.h"
#include "opt/simplifier.h"

namespace tilework::gpu {

class ThreadBuilder : public opt::Simplifier {
 public:
  using Simplifier::Simplifier;

  /// An integer or pointer as a value plus a constant, in bytes for a pointer.
  std::pair<ir::Value, int64_t> splitConstant(ir::Value value) const;

  /// The XOR of the images that the bits of the i32 `index` pick.
  ir::Value spread(ir::Value index, const std::vector<Bits>& images);
  /// Whether none of `bits` is set in the i32 `index`.
  ir::Value noneOf(ir::Value index, uint32_t bits);

  /// Elements as the words in which registers move them: 32 bits wide, unless they are wider or fewer.
  ir::Values pack(const ir::Values& elements);
  ir::Values unpack(const ir::Values& words, ir::Scalar element);
  static ir::Scalar wordType(ir::Scalar element, int count);

 protected:
  ir::Value simplify(ir::Opcode code, const ir::Type& type, const ir::Values& operands,
                     const ir::Attributes& attrs) override;

 private:
  ir::Value floatConstantOut(ir::Opcode code, const ir::Values& operands);
  ir::Value splitAddress(ir::Value pointer, ir::Value offset, int64_t bytes);
  std::pair<ir::Value, int64_t> splitOffset(ir::Value offset, int depth);
  ir::Value foldPack(ir::Scalar type, const ir::Values& pieces);
  ir::Value blendWords(ir::Scalar type, const ir::Values& pieces);
  ir::Value compareWithConstant(const ir::Values& operands, const ir::Attributes& attrs);
};

}  // namespace tilework::gpu
