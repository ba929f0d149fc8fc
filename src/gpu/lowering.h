// Turns scheduled tile IR into thread IR: a tile becomes one scalar for each register of its layout. What does not
// depend on the vendor is here; a target supplies the instructions.
#pragma once

#include <map>

#include "analysis/alignment.h"
#include "analysis/effects.h"
#include "gpu/access_layout.h"
#include "gpu/schedule.h"
#include "gpu/thread_builder.h"

namespace tilework::gpu {

struct GlobalAccess {
  ir::Value address;
  ir::Value predicate;
  ir::Eviction eviction = ir::Eviction::Normal;
  bool isVolatile = false;
  bool isReadOnly = false;  ///< Nothing writes this memory while the kernel runs.
  bool creeps = false;      ///< Later trips will want the bytes that follow.
};

/// A tile's place in shared memory. An element's address is `base` plus its offset, XORed with `flip` if there is one.
struct SharedTile {
  SharedLayout layout;
  ir::Value base;
  ir::Value flip;
};

class Lowering {
 public:
  /// `builder` is on an empty function.
  Lowering(const Schedule& scheduled, ThreadBuilder& builder);
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;
  virtual ~Lowering() = default;

  void run();

 protected:
  // ---- What a target supplies. Shared addresses are i32. ----
  virtual ir::Value threadInBlock() = 0;
  /// The same in all lanes, in a way that the assembler can tell.
  virtual ir::Value warpInBlock() = 0;
  virtual ir::Value sharedMemory() = 0;
  virtual ir::Values loadGlobal(const GlobalAccess& access, const ir::Values& fill) = 0;
  virtual void storeGlobal(const GlobalAccess& access, const ir::Values& words) = 0;
  virtual ir::Value atomic(const ir::Op& op, const GlobalAccess& access, const ir::Values& operands) = 0;
  /// An atomic sum of neighbours, packed into words. This and `fence` are asked only of a chip that has them.
  virtual ir::Values addWords(const ir::Op& add, const GlobalAccess& access, const ir::Values& words);
  virtual void fence(ir::MemoryScope scope);
  virtual ir::Values loadShared(Transfer::Kind kind, ir::Value address, ir::Scalar word, int count) = 0;
  virtual void storeShared(Transfer::Kind kind, ir::Value address, const ir::Values& words, ir::Value predicate) = 0;
  /// Adds one to an i32, atomically. Only a chip whose kernels hold a `tally` is asked.
  virtual void countInShared(ir::Value address, ir::Value predicate);
  /// Starts a copy of 4, 8 or 16 bytes to shared memory; of zeros where the predicate is false. Only a chip that has
  /// asynchronous copies is asked.
  virtual void copyToShared(ir::Value address, const GlobalAccess& from, int bytes);
  /// The i32 of the lane whose number differs from this one's in `laneBits`.
  virtual ir::Value shuffleWord(ir::Value word, uint32_t laneBits) = 0;
  /// The same, of the lane with this number.
  virtual ir::Value wordOfLane(ir::Value word, ir::Value lane) = 0;
  /// Scales an f32 accumulator in place, behind a branch.
  virtual ir::Values multiplyUnless(ir::Value skips, const ir::Values& sums, const ir::Values& factors) = 0;
  /// Shows this thread's stores to shared memory to the tensor cores and the copy engine.
  virtual void publishShared() {}
  virtual void syncWarp() = 0;
  virtual void syncRole() = 0;
  virtual void startKernel() {}

  /// Sends each warp to its role, with `lowerRole`, if there are several.
  virtual void dispatchRoles();
  /// Surrounds the code of the current role.
  virtual void runRole(const std::function<void()>& code) { code(); }
  /// Lowers the ops of rings, the copy engine and the tensor cores, and those on shared buffers.
  virtual void lowerForTarget(const ir::Op& op, const Layout& layout) = 0;

  // These surround a role's code, and each op that a trace shows.
  virtual void traceRole(bool /*isEnd*/) {}
  virtual void traceOp(ir::OpId /*id*/, bool /*isEnd*/) {}
  /// Ends a run of straight-line code, for a target that keeps marks in registers until then.
  virtual void saveMarks() {}
  /// False in the blocks that a trace leaves out.
  virtual ir::Value hasTracks() { return b.boolean(true); }

  // ---- lowering.cpp ----
  /// One value for each register of a tile; one for a scalar.
  ir::Values valuesOf(ir::Value value);
  ir::Value scalarOf(ir::Value value) { return valuesOf(value).front(); }
  void define(ir::Value value, ir::Values registers) { values_[value] = std::move(registers); }
  /// Defines each of `values` from the next registers of `flat`.
  void defineAll(const ir::Values& values, const ir::Values& flat);
  ir::Values flatten(const ir::Values& values);
  const Role& role() const { return schedule.roles[roleIndex]; }
  void lowerRole(size_t index);

  // ---- lower_memory.cpp ----
  /// The address of a buffer's slot for a use of its ring.
  ir::Value slotAddress(const Buffer& buffer, ir::Value use);
  ir::Value slotOf(int ring, ir::Value use);
  /// Both move the registers whose index has `round` in the bits `rounds`.
  void writeShared(const SharedTile& tile, const Layout& layout, const ir::Values& registers, ir::Value predicate,
                   Bits rounds = 0, Bits round = 0);
  void readShared(const SharedTile& tile, const Layout& layout, ir::Scalar element, ir::Values& registers,
                  Bits rounds = 0, Bits round = 0, const std::vector<Bits>& preferred = {});
  /// An atomic sum of 16-bit floats, as a loop of exchanges.
  ir::Value addBySwapping(const ir::Op& add, const GlobalAccess& access, ir::Value addend);
  /// If a warp's product reads the tile, its register bits in the order in which one instruction wants them side by
  /// side.
  std::vector<Bits> fragmentOrderOf(ir::Value tile) const;

  // ---- lower_copy.cpp ----
  /// Copies from global memory, and says whether the data passed through registers.
  bool copyPiece(const ir::Op& op, const Layout& layout, const SharedTile& tile);

  const Schedule& schedule;
  const ir::Function& tiles;
  ThreadBuilder& b;
  size_t roleIndex = 0;
  ir::Value thread;  ///< Within the role, like the next.
  ir::Value warp;
  ir::Value hasNeighbour;  ///< Whether the other block of the cluster has a program while this one runs.

 private:
  ir::Values lowerRegion(ir::RegionId region, const ir::Values& flatArguments);
  /// For the regions of loops and branches.
  ir::Values lowerBody(ir::RegionId region, const ir::Values& flatArguments);
  /// Whether loops and branches pass the tile on in whole words, rather than in a register for each element.
  bool travelsPacked(ir::Value value) const;
  bool isShownInTrace(const ir::Op& op) const;
  void lower(ir::OpId id);
  void lowerUntraced(ir::OpId id);
  void lowerPure(const ir::Op& op, const Layout& layout);
  void lowerMovement(const ir::Op& op, const Layout& layout);
  void lowerFor(const ir::Op& op);
  void lowerWhile(const ir::Op& op);
  void lowerAssert(const ir::Op& op);

  ir::Value sharedAddress(const SharedTile& tile, const std::vector<Bits>& threads, Bits index);
  ir::Values loadTile(const ir::Op& op, const Layout& layout, ir::Value predicate);
  /// Whether each trip of the innermost loop reads the next few bytes, as from a list of indices.
  bool creeps(const ir::Op& load) const;
  void lowerLoad(ir::OpId id, const Layout& layout);
  void lowerStore(const ir::Op& op, const Layout& layout);
  void lowerAtomic(ir::OpId id, const Layout& layout);
  bool isReadOnly(const ir::Op& load) const { return !synchronises_ && !aliases_.mayBeWritten(load.operands[0]); }
  void lowerCopyIn(const ir::Op& op, const Layout& layout);
  void lowerRealign(const ir::Op& op);

  /// Passes tiles through the op's scratch, if it has one.
  std::vector<ir::Values> exchange(ir::OpId id, std::vector<ir::Values> tilesToMove);
  void lowerScalarProduct(const ir::Op& op);

  bool isDecay(ir::Value factor, bool isFromLastTrip = false) const;
  /// The registers of an elementwise op's result, if lower_shortcuts.cpp has a cheaper way to them.
  std::optional<ir::Values> takeShortcut(const ir::Op& op, const std::vector<ir::Values>& sources);

  // ---- lower_reduce.cpp: an Item holds one element of each operand. ----
  using Item = ir::Values;
  struct Partial {
    Layout layout;
    std::vector<Item> items;  ///< By register.
  };
  struct Prefix {
    Item item;
    ir::Value exists;
  };
  Partial operandItems(const ir::Op& op, const Layout& layout);
  void defineItems(const ir::Op& op, const std::vector<Item>& items);
  Item combineItems(const ir::Op& op, const Item& earlier, const Item& later);
  Item selectItem(ir::Value condition, const Item& a, const Item& other);
  Item moveItem(const Item& item, const std::function<ir::Value(ir::Value)>& moveWord);
  Item shuffleItem(const Item& item, uint32_t laneBits);
  Item itemOfLane(const Item& item, ir::Value lane);
  /// The number of the lane that is this one but for `bits`, which are as in `values`.
  ir::Value laneWith(uint32_t bits, uint32_t values);
  Partial exchangeItems(ir::OpId id, const Partial& partial);
  void reduceWithinThreads(const ir::Op& op, Bits axis, Partial& partial);
  /// With `isLast`, every lane gets its results; otherwise only their owners need them.
  void reduceAcrossLanes(const ir::Op& op, Bits axis, Partial& partial, bool isLast);
  void lowerReduce(ir::OpId id, const Layout& layout);
  void extendPrefix(const ir::Op& op, Prefix& prefix, const Item& earlier, ir::Value applies);
  /// Both take the bits of a lane's number that run along the axis, in that order.
  Item scanAcrossLanes(const ir::Op& op, Item item, const std::vector<Bits>& lanes, bool reverses);
  Prefix fromPreviousLane(const Item& item, const std::vector<Bits>& lanes, bool reverses);
  void lowerScan(ir::OpId id, const Layout& layout);

  // ---- lower_user_ops.cpp ----
  void lowerGather(ir::OpId id, const Layout& layout);
  void lowerTally(ir::OpId id, const Layout& layout);
  void lowerPrint(const ir::Op& op);
  void lowerAssembly(const ir::Op& op, const Layout& layout);

  analysis::Alignments alignments_;
  analysis::Aliases aliases_;
  bool synchronises_ = false;
  bool isTracing_ = false;
  const ir::Op* loop_ = nullptr;           ///< The innermost `for` around the current op.
  std::map<ir::Value, int> operandSides_;  ///< Of the tiles that the tensor cores read, through any renaming of axes.
  ir::Table<ir::Value, ir::Values> values_;
  /// Tiles made from indices and scalars alone are computed where they are used, and so occupy no registers before.
  ir::Table<ir::Value, bool> isDeferred_;
  ir::Values evaluated_;  ///< The deferred tiles computed for the current op.
};

}  // namespace tilework::gpu
