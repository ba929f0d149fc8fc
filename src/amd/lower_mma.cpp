// MFMA and WMMA, and the buffers that they read.
#include <utility>

#include "amd/fragments.h"
#include "amd/wave_lowering.h"

namespace tilework::amd {

using namespace ir;
using namespace gpu;

Values WaveLowering::operandRegisters(const Op& op, int side) {
  const Product& product = schedule.products[op.attr(0)];
  const Product::Operand& operand = side == 0 ? product.a : product.b;
  if (operand.buffer < 0) return valuesOf(op.operands[side]);
  const Buffer& buffer = schedule.buffers[operand.buffer];
  Values registers(operand.layout.registerCount());
  // With whole tiles in registers there would be no room for the sums, so the reads sink to their use.
  sharedLoads_ = Mobility::Sinkable;
  readShared({buffer.layout(), slotAddress(buffer, {})}, operand.layout, operand.element, registers);
  sharedLoads_ = Mobility::Fixed;
  return registers;
}

Values WaveLowering::multiplyFragments(const MatrixInstruction& instruction, const Values& left, const Values& right,
                                       const Values& sums) {
  const auto carried = [&](const Values& terms) { return wave_.toVector(b.pack(terms), instruction.carrier); };
  const Value before = wave_.toVector(sums, b.fn.element(sums[0]));
  Values operands{carried(right), carried(left), before};
  if (!architecture_.hasWmma()) {
    operands.insert(operands.end(), 3, b.i32(0));  // No lane takes another's operand.
  } else if (instruction.element == Scalar::I8) {
    const Value isSigned = b.boolean(true);
    operands = {isSigned, operands[0], isSigned, operands[1], before, b.boolean(false)};
  }
  const std::string callee = strf("@llvm.amdgcn.{}", instruction.intrinsic);
  return wave_.fromVector(wave_.machine(callee, operands, {b.fn.type(before)}, Mobility::Passable)[0]);
}

void WaveLowering::multiply(const Op& op) {
  const Product& product = schedule.products[op.attr(0)];
  const MatrixInstruction& instruction = architecture_.matrixInstructions[product.instruction];
  // To save registers LLVM would move the next trip's loads below the products that are to hide them.
  if (product.a.buffer >= 0 || product.b.buffer >= 0) wave_.machine("@llvm.amdgcn.sched.barrier", {b.i32(0)});
  const Values left = operandRegisters(op, 0);
  const Values right = operandRegisters(op, 1);
  Values sums = valuesOf(op.operands[2]);

  const std::vector<Bits> sumBits = split(kWarpRows * kWaveColumns / architecture_.lanes - 1);
  const std::vector<Bits> leftBits = split(instruction.termsPerLane - 1);
  const std::vector<Bits> rightBits = split((instruction.termsPerLane - 1) * product.n);
  forEachSubset(product.a.layout.registers & (product.k - 1) & ~unionOf(leftBits), [&](Bits term) {
    forEachSubset(product.layout.registers & ~unionOf(sumBits), [&](Bits output) {
      const Values rows = fragment(left, product.a.layout, output / product.n * product.k + term, leftBits);
      const Values columns = fragment(right, product.b.layout, term * product.n + output % product.n, rightBits);
      assign(sums, product.layout, output, sumBits,
             multiplyFragments(instruction, rows, columns, fragment(sums, product.layout, output, sumBits)));
    });
  });
  define(op.result(), std::move(sums));
}

/// A branch would keep the multiplications from hiding behind the products.
Values WaveLowering::multiplyUnless(Value /*skips*/, const Values& sums, const Values& factors) {
  Values scaled;
  for (size_t i = 0; i < sums.size(); ++i) scaled.push_back(b.apply(Opcode::FMul, {sums[i], factors[i]}));
  return scaled;
}

void WaveLowering::lowerForTarget(const Op& op, const Layout& layout) {
  switch (op.code) {
    case Opcode::SharedStore: {
      const Buffer& buffer = schedule.buffers[op.attr(0)];
      return writeShared({buffer.layout(), slotAddress(buffer, {})}, layout, valuesOf(op.operands[0]),
                         b.noneOf(thread, layout.copyBits()));
    }
    case Opcode::Sync: return syncRole();
    case Opcode::Mma: return multiply(op);
    default: internalError("{} cannot be lowered for AMD's GPUs", infoOf(op.code).name);
  }
}

}  // namespace tilework::amd
