// Finds two accesses to one element whose order matters and is not fixed.
//
// Each element remembers its last store, its last two readers and its last two atomics. A write that leaves memory as
// it was races only with a later one that changes it, so programs may all store the same value.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "check/ordering.h"
#include "ir/function.h"

namespace tilework::check {

/// One execution of a load, a store or an atomic.
struct Visit {
  uint64_t program;
  uint32_t step;
  Ordering::Event time;
};

class Races {
 public:
  explicit Races(const ir::Function& fn);

  /// Precedes the calls for the op's elements.
  void begin(const ir::Op& op, size_t step, Ordering::Knowledge& knowledge);
  /// Notes an access that has been made, and gives an earlier one that it races with.
  std::optional<Visit> access(uint64_t address, int bytes, bool changed, bool failedToSwap);

 private:
  /// Twice the index of a visit, plus 1 if it changed the element. 0 is none.
  using Mark = uint32_t;
  using Pair = std::array<Mark, 2>;  ///< Of two programs, the later first.

  struct Atomics {
    Pair latest{};
    Ordering::Event released = 0;
  };

  /// A list is empty until there is an access of its kind, and then has an entry for each `grain` bytes.
  struct Page {
    size_t grain = 0;
    std::vector<Mark> stores;
    std::vector<Pair> loads;
    std::vector<Atomics> atomics;
  };

  enum class Kind : uint8_t { Load, VolatileLoad, Store, Atomic, BlockAtomic };

  Page& pageFor(uint64_t address, size_t bytes);
  void synchronise(Atomics& atomics, bool failedToSwap);
  Mark conflictAt(const Page& page, size_t cell, bool changed);
  void record(Page& page, size_t cell, bool changed);
  bool isOwn(Mark mark) const { return mark != 0 && visits_[mark / 2].program == knowledge_->program; }

  /// Whether a program can learn anything from an atomic. If not, that one ran before another is mere chance.
  bool communicates_ = false;
  Ordering ordering_;
  std::vector<Visit> visits_{1};
  std::unordered_map<uint64_t, Page> pages_;
  uint64_t recentNumber_ = 0;
  Page* recent_ = nullptr;

  // Of the current visit.
  Ordering::Knowledge* knowledge_ = nullptr;
  Kind kind_ = Kind::Load;
  Visit visit_{};
  Mark mark_ = 0;  ///< 0 until an element needs it.
  bool acquires_ = false;
  Ordering::Event release_ = 0;
};

}  // namespace tilework::check
