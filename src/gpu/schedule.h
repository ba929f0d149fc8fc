// A kernel on its way from tile IR to thread IR: the function, and the tables that its scheduled ops refer to.
//
// A kernel with matrix products is split into two roles. The producer runs ahead, computing addresses and copying tiles
// into rings of shared buffers; the consumer is the user's program, with those loads replaced by waits. Each slot of a
// ring has a full and an empty signal. Ring ops name a slot by a count of the ring's earlier uses, which both roles
// carry, so the number of slots can be chosen last, when it is known how much memory is left.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gpu/chip.h"
#include "gpu/layout.h"
#include "gpu/options.h"
#include "gpu/recipe.h"
#include "gpu/shared_layout.h"
#include "ir/function.h"
#include "support/error.h"

namespace tilework::gpu {

enum class Signal : uint8_t { Full, Empty };

struct Ring {
  bool isInLoop = false;     ///< Is refilled by a loop of the user's, and so needs at least two slots.
  bool threadsCopy = false;  ///< Some of its copies are made by threads, not by the copy engine.
  bool engineCopies = false;
  bool threadsRead = false;  ///< Some of its reads are made by threads, not by the tensor cores.
  bool tensorCoresRead = false;
  bool isPaired = false;  ///< The other block of the cluster may fill it too, so both free each slot.
  /// If all its uses lie on one side of an `if` that a block runs once: twice a number for the `if`, plus the side.
  int branch = -1;
  int slots = 1;
  int signalOffset = 0;  ///< Of the full signals in shared memory; the empty ones follow.
};

struct Buffer {
  Panels panels;
  int ring = -1;      ///< Or -1 for one that the consumer fills itself.
  int keptTiles = 0;  ///< Its slots, if it holds a row that is read twice.
  int stages = 0;     ///< Its slots, if the consumer fills it ahead of its own loop.
  /// Whether a stage is refilled only two trips after its use, so that a product can read it during the next.
  bool hasSpareStage = false;
  int offset = 0;
  /// Replaces the panels' arrangement, where only threads write and read the buffer.
  std::optional<SharedLayout> arrangement;

  SharedLayout layout() const { return arrangement ? *arrangement : panels.layout(); }
  int slotBytes() const;
};

/// Shared memory that the kernel asked for itself.
struct Allocation {
  int bytes = 0;
  int alignment = 0;
  int offset = 0;
};

/// How one `dot` is computed.
struct Product {
  enum Unit : uint8_t {
    Scalar,     ///< Multiply-adds, from shared operands.
    Warp,       ///< Tensor cores, from operands in registers.
    WarpGroup,  ///< Tensor cores, asynchronously; b, and a if it has a buffer, are read from shared memory.
  };
  struct Operand {
    ir::Scalar element = ir::Scalar::F32;
    int buffer = -1;
    Panels panels;                      ///< The buffer, seen in the operand's own shape.
    Layout layout;                      ///< If it has no buffer.
    std::optional<SharedMatrix> place;  ///< In place of a buffer, if the kernel put it in shared memory itself.
  };
  Unit unit = Scalar;
  int m = 0, n = 0, k = 0;
  Operand a, b;
  Layout layout;                 ///< Of the accumulator.
  int instruction = 0;           ///< In the target's table, if it has one.
  int instructionColumns = 0;    ///< Of a warp group's.
  int instructionRegisters = 0;  ///< What a thread must have to issue one instruction.

  /// Whether it can keep the tensor cores busy. A smaller one waits for memory.
  bool isLarge() const { return unit == WarpGroup && n >= 64; }
};

struct Role {
  Team team;
  int firstWarp = 0;
  int registers = 0;       ///< What each thread trades its share for; 0 to keep it.
  bool oneThread = false;  ///< Holds no tiles, so a single thread runs it.
  int warpScratchOffset = 0;
  int warpScratchBytes = 0;  ///< For each warp.
  int fork = -1;             ///< The one that starts it, if it is a worker of an explicit kernel.
};

/// How an explicit kernel hands work to its workers. Between forks, they wait at a barrier with few registers.
struct Forks {
  static constexpr int kIdleRegisters = 24;
  static constexpr int kSlotBytes = 8;

  /// For each fork, what its workers leave to each of the kernel's own threads.
  std::vector<int> ownRegisters;
  std::vector<ir::Location> locations;
  bool runsOnce = false;  ///< There is one fork, in no loop or branch.
  /// The mailbox has the number of a fork, and then its operands.
  int mailboxOffset = 0;
  int mailboxSlots = 0;
};

/// What the kernel insists on; -1 leaves the choice to the compiler.
struct Pins {
  int occupancy = -1;
  int cluster = -1;
  int consumerWarps = -1;
  int producerWarps = -1;
  int producerRegisters = -1;
};

/// How a tile leaves through the copy engine: each warp stages boxes of it in slots of its own.
struct Staging {
  int offset = 0;
  int slotBytes = 0;
  int slots = 0;  ///< For each warp.
};

struct TensorMap {
  TensorMapRecipe recipe;
  std::vector<int> axes;  ///< The tile's axis for each of the recipe's first dimensions.
  Panels tile;
  Panels box;  ///< What one copy moves, in the tile's rank.

  bool operator==(const TensorMap&) const = default;
};

/// The data that an op passes between threads through shared memory.
struct Scratch {
  Layout from;
  Layout to;
  Exchange exchange;
  int tiles = 1;   ///< That move together, each through its own part.
  int offset = 0;  ///< Unless it stays within warps, which use their role's scratch.

  int tileBytes() const { return std::max(exchange.bytes, 16); }
  int bytes() const { return tiles * tileBytes(); }
};

/// The attribute of a `sync`.
enum Sync : uint8_t {
  kBarrier = 1,       ///< All warps of the role meet.
  kFinishStores = 2,  ///< First, each warp's tensor stores complete.
  kPublish = 4,       ///< First, each thread shows its stores to shared memory to the tensor cores.
};

/// The attribute of an `mbarrier`. One thread takes the first four for its role, and every thread the others.
enum class MbarrierStep : uint8_t { Init, Invalidate, Expect, Arrive, Wait, AddCopies, ArriveAfterCopies };

/// The attribute of a `turn`. Turns only steer timing; they order no memory.
enum class TurnStep : uint8_t { Wait, Pass };

/// The `stages` attribute of the loop over programs, whose trips need no order among them.
inline constexpr int kProgramLoop = -1;
/// The same, of a loop that is expected to make only a trip or two.
inline constexpr int kShortLoop = -2;

struct Schedule {
  ir::Function fn;
  Chip chip;
  Options options;

  Pins pins;

  std::vector<Role> roles;  ///< The consumer, and then the producer or the workers, if there are any.
  Forks forks;
  std::map<int, Allocation> allocations;  ///< By number.
  std::vector<Ring> rings;
  std::vector<Buffer> buffers;
  std::vector<Product> products;
  std::vector<TensorMap> tensorMaps;
  Staging staging;
  bool isPinned = false;  ///< Runs on the warps that the user asked for, and on no others.
  bool persistent = false;
  bool mayPair = false;  ///< Neighbouring programs use their rings in step.
  bool takesTurns = false;
  bool savesRegisters = false;     ///< No left operand stays in flight beside the next trip's products.
  bool readsWholeVectors = false;  ///< As in LaunchRecipe.
  /// Even what stays within warps goes through the block's scratch, which can share the memory of buffers.
  bool poolsAllScratch = false;
  bool isShortOfMemory = false;  ///< Scratch is then as small as is practical, at any cost in barriers.
  int consumerRegisters = 0;     ///< An estimate of what each thread needs.

  ir::Table<ir::Value, Layout> layouts;
  ir::Table<ir::OpId, Layout> opLayouts;  ///< In which each op does its work.
  std::map<ir::OpId, Scratch> scratches;
  int sharedBytes = 0;
  int registersAtLaunch = 0;  ///< For each thread; 0 leaves it to the assembler.

  std::vector<std::string> remarks;
  Overrides alternatives;  ///< Each would reverse one decision that rests on an estimate.

  int threads() const;
  /// Whether blocks run in clusters of two, on neighbouring programs.
  bool isPaired() const;
  /// Whether an asynchronous product reads the buffer.
  bool isReadInFlight(int buffer) const;
  /// The code of a role.
  ir::RegionId regionOf(size_t role) const;
  void remark(ir::Location location, const std::string& text);
  /// Whether to apply a transformation that is legal here, but not sure to be faster.
  bool chooses(Transformation transformation, bool isExpectedToPay);
};

}  // namespace tilework::gpu
