// One instruction being executed by one warp: all that a handler sees.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "sim/state.h"
#include "support/error.h"

namespace tilework::sim {

/// An address whose space is known.
struct Location {
  Space space;
  uint64_t address;
  Block* remote = nullptr;  ///< Set when the shared memory is another block's.
};

/// Stands for the lane in what a warp does as a whole.
inline constexpr int kWholeWarp = -1;

class Context {
 public:
  Block& block;
  Warp& warp;
  const Instruction& instruction;
  uint32_t pc;
  LaneMask active;           ///< The lanes that are here and whose guard is true; never empty.
  LaneMask branching = 0;    ///< Set by a branch, to the lanes that go to `instruction.immediate`.
  std::string* blockedOn{};  ///< When a deadlock is being explained, a handler that blocks says why.

  Time now() const { return block.cluster.now; }
  Lanes lanes() const { return {active}; }
  int firstLane() const { return *lanes(); }
  const Register& input(size_t index) const { return warp.registers[instruction.inputs[index]]; }
  Register& result(size_t index) const { return warp.registers[instruction.results[index]]; }
  /// An input that must be the same in all active lanes.
  uint64_t uniformInput(size_t index, int bits, const char* what) const;

  Location location(size_t index, int lane) const;
  /// The same place in the shared memory of the cluster's block `rank`.
  Location inBlock(uint32_t rank, uint64_t address) const;
  Block& ownerOf(Location location) const { return location.remote != nullptr ? *location.remote : block; }
  static Location fromGeneric(uint64_t address);
  void requireAligned(Location location, size_t alignment, int lane) const;
  /// Checks the bounds and the ordering of an access, records it and returns the bytes. A store passes the bytes that
  /// it is about to write, and an asynchronous access its agent.
  std::byte* access(Location location, size_t bytes, AccessKind kind, int lane, const void* stored = nullptr,
                    Agent agent = 0) const;
  void store(Location location, size_t bytes, AccessKind kind, int lane, const void* data, Agent agent = 0) const;
  Access accessRecord(AccessKind kind, int lane, Agent agent = 0) const;

  Agent engine(Engine which) const { return engineAgent(warp.id, which); }
  /// Orders what the active lanes have done before what any lane of the warp does next.
  void synchronizeLanes() const { warp.knowledge.finished.advanceLanes(warp.id, active, now()); }
  /// Passes on what the warp knows, and what `who` have done themselves.
  void release(Knowledge& to, LaneMask who) const;

  Fault::Site site(const std::string& role) const;
  std::string describeAddress(Location location) const;
  Fault error(int lane, const char* code, const std::string& message) const;
  template <typename... Args>
  [[noreturn]] void fault(int lane, const char* code, fmt::format_string<Args...> pattern, Args&&... args) const {
    throw error(lane, code, strf(pattern, std::forward<Args>(args)...));
  }
  /// A fault that involves an earlier instruction too, which `role` introduces.
  [[noreturn]] void faultWith(int lane, const char* code, const std::string& message, const std::string& role,
                              const Access& earlier) const;

 private:
  void visit(Location location, AccessKind kind, int lane) const;
  const MemoryRange* findRange(uint64_t address, size_t bytes, bool writes, int lane) const;
  [[noreturn]] void reportOutOfRange(uint64_t address, size_t bytes, bool writes, int lane) const;
  [[noreturn]] void report(const Hazard& hazard, Location location, AccessKind kind, int lane) const;
};

}  // namespace tilework::sim
