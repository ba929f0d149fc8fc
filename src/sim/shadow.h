// Remembers, for each byte, the last write and the reads since, to find accesses that nothing orders.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sim/knowledge.h"
#include "sim/program.h"

namespace tilework::sim {

enum class AccessKind : uint8_t {
  None,
  Load,
  Store,
  MatrixLoad,
  MatrixStore,
  AtomicLoad,  ///< Also volatile and relaxed loads, and operations on an mbarrier.
  Atomic,      ///< Also volatile and relaxed stores.
  CopyRead,    ///< This and the kinds below are asynchronous.
  CopyWrite,
  WgmmaRead,  ///< This and the kinds below go through the async proxy.
  BulkRead,
  BulkWrite,
};

inline bool isAsynchronous(AccessKind kind) { return kind >= AccessKind::CopyRead; }
inline bool isWrite(AccessKind kind) {
  using enum AccessKind;
  return kind == Store || kind == MatrixStore || kind == Atomic || kind == CopyWrite || kind == BulkWrite;
}

struct Access {
  Time time = 0;
  uint32_t pc = 0;
  LaneMask lanes = 0;  ///< Reads by several lanes share a record. Empty for wgmma.
  Agent agent = 0;     ///< Of an asynchronous access.
  uint8_t warp = 0;    ///< Its id in the cluster.
  AccessKind kind = AccessKind::None;
};

struct Hazard {
  enum class Kind : uint8_t { Race, MissingProxyFence, NeverWritten };

  Kind kind;
  Access earlier;
};

class Shadow {
 public:
  Shadow(const Kernel& kernel, Space space) : kernel_(kernel), isShared_(space == Space::Shared) {}

  /// `sameValue` says that a write leaves the bytes as they are, which lets two stores go unordered.
  std::optional<Hazard> record(uint64_t address, size_t bytes, const Access& access, const Knowledge& knowledge,
                               bool sameValue);

 private:
  static constexpr uint32_t kChunkBytes = 16;
  static constexpr uint32_t kPageChunks = 32;
  static constexpr uint32_t kRecentPages = 512;

  struct Cell {
    Access write;
    std::vector<Access> reads;  ///< And atomics, which do not exclude one another either.
  };
  /// Most accesses cover a whole chunk. Smaller ones split it into equal parts.
  struct Chunk {
    Cell whole;
    std::vector<Cell> parts;
  };
  using Page = std::array<Chunk, kPageChunks>;
  struct RecentPage {
    uint64_t number = 0;
    Page* page = nullptr;
  };
  class Visit;

  Chunk& chunkAt(uint64_t address);
  static void split(Chunk& chunk, uint32_t parts);

  const Kernel& kernel_;
  bool isShared_;
  std::unordered_map<uint64_t, Page> pages_;
  std::array<RecentPage, kRecentPages> recent_{};
};

}  // namespace tilework::sim
