// Deals the programs of a grid out to threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

#include "cpu/abi.h"

namespace tilework::cpu {

/// Each thread works through a consecutive share, as the prefetchers expect, and then helps with the others'. Batches
/// can be small, since a share's counter stays in its own core's cache until then.
class Shares {
 public:
  struct Batch {
    int64_t first = 0;
    int64_t count = 0;  ///< Zero when no program is left.
  };

  /// With one share, programs start in order.
  void deal(int64_t programs, int shares) {
    if (shares > 1) others_ = std::vector<Share>(shares - 1);
    for (int64_t i = 0, start = 0; i < shares; ++i) {
      at(i).next.store(start, std::memory_order_relaxed);
      start += programs / shares + (i < programs % shares ? 1 : 0);
      at(i).end = start;
    }
  }

  /// Takes at most `wanted` programs. `visited` counts the shares that the thread has found empty.
  Batch take(int thread, int& visited, int64_t wanted) {
    const int64_t shares = std::ssize(others_) + 1;
    for (; visited < shares; ++visited) {
      Share& share = at((thread + visited) % shares);
      if (share.next.load(std::memory_order_relaxed) >= share.end) continue;
      const int64_t first = share.next.fetch_add(wanted, std::memory_order_relaxed);
      if (first < share.end) return {first, std::min(wanted, share.end - first)};
    }
    return {};
  }

  /// Of the first share.
  int64_t unstarted() const { return first_.end - first_.next; }

 private:
  struct alignas(kCacheLineBytes) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };
  Share& at(int64_t index) { return index == 0 ? first_ : others_[index - 1]; }

  Share first_;  ///< Apart, so that a launch on one thread allocates nothing.
  std::vector<Share> others_;
};

}  // namespace tilework::cpu
