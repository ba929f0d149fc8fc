// Builds thread IR in the vector IR of llvm/module.h. Its only vectors are what one access or matrix instruction takes.
#pragma once

#include <string>

#include "gpu/launch_divisors.h"
#include "gpu/sink.h"
#include "gpu/thread_builder.h"
#include "llvm/legalizer.h"

namespace tilework::amd {

class WaveBuilder : public gpu::ThreadBuilder {
 public:
  explicit WaveBuilder(ir::Function& function) : ThreadBuilder(function), legalizer_(*this, {.hasFastExp2 = true}) {}

  /// An instruction with effects.
  ir::Values machine(std::string text, ir::Values operands = {}, const std::vector<ir::Type>& results = {},
                     gpu::Mobility mobility = gpu::Mobility::Fixed);

  /// The bits of `pieces` as a vector of `element`, or as a scalar if one holds them.
  ir::Value toVector(const ir::Values& pieces, ir::Scalar element);
  /// The elements of a vector, or a scalar alone.
  ir::Values fromVector(ir::Value vector);

  gpu::LaunchDivisors* divisors = nullptr;  ///< Null if the launcher is to compute nothing.

 protected:
  ir::Value simplify(ir::Opcode code, const ir::Type& type, const ir::Values& operands,
                     const ir::Attributes& attrs) override;

 private:
  ir::Value reassembled(const ir::Type& type, const ir::Values& pieces) const;
  /// None for what the legaliser is to handle.
  ir::Value expandFloat(ir::Opcode code, const ir::Values& operands, const ir::Attributes& attrs);
  ir::Value widenToHalf(ir::Expression x);

  llvm::Legalizer legalizer_;
};

}  // namespace tilework::amd
