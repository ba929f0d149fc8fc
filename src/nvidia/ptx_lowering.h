// NVIDIA's instructions behind gpu::Lowering.
#pragma once

#include "gpu/lowering.h"
#include "nvidia/ptx_builder.h"

namespace tilework::nvidia {

class PtxLowering : public gpu::Lowering {
 public:
  PtxLowering(const gpu::Schedule& scheduled, PtxBuilder& builder) : Lowering(scheduled, builder), ptx_(builder) {}

  bool awaitsEarlierLaunch() const;  ///< As in gpu::LaunchRecipe.
  /// In a traced kernel, the site of each mark by its number.
  const std::vector<int>& markSites() const { return markSites_; }

 private:
  // ---- lower_access.cpp ----
  ir::Value threadInBlock() override;
  ir::Value warpInBlock() override { return warpInBlock_; }
  ir::Value sharedMemory() override;
  ir::Values loadGlobal(const gpu::GlobalAccess& access, const ir::Values& fill) override;

  void storeGlobal(const gpu::GlobalAccess& access, const ir::Values& words) override;
  ir::Value atomic(const ir::Op& op, const gpu::GlobalAccess& access, const ir::Values& operands) override;
  ir::Values addWords(const ir::Op& add, const gpu::GlobalAccess& access, const ir::Values& words) override;
  void fence(ir::MemoryScope scope) override;
  ir::Values loadShared(gpu::Transfer::Kind kind, ir::Value address, ir::Scalar word, int count) override;
  void storeShared(gpu::Transfer::Kind kind, ir::Value address, const ir::Values& words, ir::Value predicate) override;
  void countInShared(ir::Value address, ir::Value predicate) override;
  void copyToShared(ir::Value address, const gpu::GlobalAccess& from, int bytes) override;
  ir::Value shuffleWord(ir::Value word, uint32_t laneBits) override;
  ir::Value wordOfLane(ir::Value word, ir::Value lane) override;
  void syncWarp() override;
  void syncRole() override;

  // ---- lower_rings.cpp ----
  void startKernel() override;
  void startRings();
  void syncCluster();
  ir::Value rankInCluster();
  void releaseSlot(const ir::Op& op);
  void runRole(const std::function<void()>& code) override;
  void lowerForTarget(const ir::Op& op, const gpu::Layout& layout) override;
  ir::Value signalAddress(int ring, gpu::Signal signal, ir::Value use);
  ir::Value tensorMapAddress(int map);
  ir::Value isFirstLane();
  void arrive(ir::Value signal, ir::Value predicate);
  void waitForRing(const ir::Op& op);
  void waitForPhase(ir::Value mbarrier, ir::Value parity);
  void expectBytes(std::string_view instruction, ir::Value signal, int bytes);
  void commitSlot(const ir::Op& op);
  /// The op's coordinates, moved to the box that starts at the i32 `index` of the tile.
  ir::Values coordinatesAt(const ir::Op& op, const gpu::TensorMap& map, ir::Value index);
  void loadBox(int map, const ir::Values& coordinates, ir::Value to, ir::Value signal, bool toBothBlocks);
  void storeBox(int map, const ir::Values& coordinates, ir::Value from, ir::Value predicate);
  /// Fetches the boxes whose index is `firstIndex` varied in the bits `boxes`.
  void loadBoxes(const ir::Op& op, gpu::Bits boxes, ir::Value firstIndex, bool toBothBlocks);
  void loadTensor(const ir::Op& op);
  void storeTensor(const ir::Op& op, const gpu::Layout& layout);
  void finishTensorStores(bool onlyReading, int pending);
  void publishShared() override;
  void withMobility(gpu::Mobility mobility, const std::function<void()>& emit);
  void takeTurn(gpu::TurnStep step);

  // ---- lower_explicit.cpp ----
  gpu::SharedTile tileAt(ir::Value value);
  /// Always the same thread of the role.
  void inElectedThread(ir::Value condition, const std::function<void()>& code);
  void stepMbarrier(const ir::Op& op);
  void copyInBulk(const ir::Op& op);
  void lowerExplicit(const ir::Op& op, const gpu::Layout& layout);

  // ---- lower_workers.cpp ----
  ir::Value mailboxSlot(int slot);
  void writeMailbox(int slot, ir::Value scalar);
  ir::Value readMailbox(int slot, ir::Scalar type);
  void meetWorkers();
  void tradeRegisters(int from, int to);
  void fork(const ir::Op& op);
  void rejoin(const ir::Op& op);
  /// Those from role `first` on.
  void runWorkersOf(int fork, size_t first);
  void awaitForks();
  void dispatchRoles() override;

  // ---- lower_trace.cpp ----
  ir::Value hasTracks() override;
  ir::Value markingLane();
  void traceRole(bool isEnd) override;
  void traceOp(ir::OpId id, bool isEnd) override;
  void saveMarks() override;

  // ---- lower_mma.cpp ----
  ir::Value descriptorOf(const ir::Op& op, int side, gpu::Bits index);
  void multiplyInWarpGroups(const ir::Op& op);
  ir::Values multiplyFragments(const gpu::Product& product, const ir::Values& left, const ir::Values& right,
                               const ir::Values& sums);
  void multiplyInWarps(const ir::Op& op);
  void waitForProducts(const ir::Op& op);
  ir::Values multiplyUnless(ir::Value skips, const ir::Values& sums, const ir::Values& factors) override;

  PtxBuilder& ptx_;
  ir::Value warpInBlock_;
  std::vector<int> markSites_;
  int unsavedMarks_ = 0;
};

}  // namespace tilework::nvidia
