// AMD's instructions behind gpu::Lowering, as LLVM spells them.
#pragma once

#include "amd/architectures.h"
#include "amd/wave_builder.h"
#include "gpu/lowering.h"

namespace tilework::amd {

/// The module's variables: the block's LDS, and 16 bytes for masked loads to read.
inline constexpr const char* kSharedSymbol = "@tw.shared";
inline constexpr const char* kZerosSymbol = "@tw.zeros";

/// A `machine` op that stores has a predicate as its last operand, for amd/finishing.h to branch on.
class WaveLowering : public gpu::Lowering {
 public:
  WaveLowering(const gpu::Schedule& scheduled, WaveBuilder& builder, const Architecture& architecture)
      : Lowering(scheduled, builder), wave_(builder), architecture_(architecture) {}

 private:
  // ---- lower_access.cpp ----
  ir::Value threadInBlock() override;
  ir::Value warpInBlock() override;
  ir::Value sharedMemory() override { return b.i32(0); }
  ir::Values loadGlobal(const gpu::GlobalAccess& access, const ir::Values& fill) override;
  void storeGlobal(const gpu::GlobalAccess& access, const ir::Values& words) override;
  ir::Value atomic(const ir::Op& op, const gpu::GlobalAccess& access, const ir::Values& operands) override;
  ir::Values loadShared(gpu::Transfer::Kind kind, ir::Value address, ir::Scalar word, int count) override;
  void storeShared(gpu::Transfer::Kind kind, ir::Value address, const ir::Values& words, ir::Value predicate) override;
  ir::Value shuffleWord(ir::Value word, uint32_t laneBits) override;
  ir::Value wordOfLane(ir::Value word, ir::Value lane) override;
  void syncWarp() override;
  void syncRole() override;

  /// `place` is the text for the pointer, and `notes` follow the alignment.
  ir::Values load(std::string_view verb, std::string_view place, ir::Value pointer, ir::Scalar word, int count,
                  std::string_view notes, gpu::Mobility mobility);
  void store(std::string_view place, ir::Value pointer, const ir::Values& words, ir::Value predicate,
             gpu::Mobility mobility);
  ir::Value sharedPointer(ir::Value address);
  void barrier(std::string_view scope, const char* callee);

  // ---- lower_mma.cpp ----
  void lowerForTarget(const ir::Op& op, const gpu::Layout& layout) override;
  ir::Values multiplyUnless(ir::Value skips, const ir::Values& sums, const ir::Values& factors) override;
  ir::Values operandRegisters(const ir::Op& op, int side);
  ir::Values multiplyFragments(const MatrixInstruction& instruction, const ir::Values& left, const ir::Values& right,
                               const ir::Values& sums);
  void multiply(const ir::Op& op);

  WaveBuilder& wave_;
  const Architecture& architecture_;
  gpu::Mobility sharedLoads_ = gpu::Mobility::Fixed;
};

}  // namespace tilework::amd
