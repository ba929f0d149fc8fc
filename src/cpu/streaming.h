// Stores that bypass the cache.
//
// An ordinary store first reads its line from memory, which is a third of a copy's traffic. When a launch writes more
// than the cache would keep anyway, the launcher tells its programs to write whole lines straight to memory instead.
#pragma once

#include <cstdint>
#include <map>

#include "ir/function.h"

namespace tilework::cpu {

/// A masked store to a line that is half written past the cache costs what bypassing it saves on this many bytes.
inline constexpr int kBytesLostPerEdge = 8192;

struct Streaming {
  /// The stores that may do so, with the alignment that their rows then need. They have long contiguous rows, and the
  /// kernel neither reads them back nor orders them for other programs.
  std::map<const ir::Op*, int> alignments;
  int64_t bytes = 0;  ///< Of their tiles together.
};

Streaming streamingOf(const ir::Function& fn);

/// Whether a launch that writes so many bytes should.
bool outgrowsCache(double bytes);

/// Stores that bypass the cache are not ordered by themselves.
inline void drainStores() {
#if defined(__x86_64__)
  __builtin_ia32_sfence();
#endif
}

}  // namespace tilework::cpu
