// Builds thread IR in which every op is one that PTX has: the others are expanded as they are asked for.
// Eight-bit values live in 16-bit registers whose upper half is arbitrary.
#pragma once

#include <string>

#include "gpu/launch_divisors.h"
#include "gpu/sink.h"
#include "gpu/thread_builder.h"
#include "nvidia/architectures.h"

namespace tilework::nvidia {

class PtxBuilder : public gpu::ThreadBuilder {
 public:
  PtxBuilder(ir::Function& function, const Architecture& target) : ThreadBuilder(function), architecture(target) {}

  const Architecture& architecture;

  /// An instruction with effects. See `machine` in ir/gpu_ops.def.
  ir::Values machine(std::string text, ir::Values operands = {}, const std::vector<ir::Type>& results = {},
                     int tied = 0);

  gpu::LaunchDivisors* divisors = nullptr;        ///< Null if the launcher is to compute nothing.
  gpu::Mobility mobility = gpu::Mobility::Fixed;  ///< What new `machine` ops are given.

 protected:
  ir::Value simplify(ir::Opcode code, const ir::Type& type, const ir::Values& operands,
                     const ir::Attributes& attrs) override;

 private:
  ir::Value expandInteger(ir::Opcode code, ir::Scalar type, const ir::Values& operands, const ir::Attributes& attrs);
  ir::Value expandFloat(ir::Opcode code, ir::Scalar type, const ir::Values& operands, const ir::Attributes& attrs);
  ir::Value expandIntegerCast(ir::Opcode code, ir::Scalar type, ir::Value operand);
  ir::Value expandFloatToInt(ir::Opcode code, ir::Scalar type, ir::Value operand);
  ir::Value expandFloatCast(ir::Scalar type, ir::Value operand, Rounding rounding);
  /// None if the chip has this conversion.
  ir::Value emulateFloatCast(ir::Scalar type, ir::Value operand, Rounding rounding);
  ir::Value narrowToFloat8(ir::Scalar type, ir::Value operand, Rounding rounding);
  ir::Value expandPack(ir::Scalar type, const ir::Values& pieces);
  ir::Value isNan(ir::Value value) { return compare(ir::Predicate::Ne, value, value); }
};

}  // namespace tilework::nvidia
