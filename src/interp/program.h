// One program of a grid, which runs until it ends or waits.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "interp/memory.h"
#include "interp/plan.h"

namespace tilework::interp {

/// What the programs of one launch share.
struct Launch {
  const ir::Function& fn;
  Plan plan;
  std::array<int, 3> grid;
  std::span<const uint64_t> arguments;
  const Options& options;
  Memory memory;
  uint64_t workSincePoll = 0;
};

enum class Outcome : uint8_t {
  Running,
  Finished,
  Polling,  ///< Has been round a loop with an atomic or a volatile load for a while.
  Stuck,    ///< Will repeat the same trip of a loop until another program changes memory.
};

class Program {
 public:
  explicit Program(Launch& launch) : launch_(launch), fn_(launch.fn), storage_(launch.plan.words) {}

  void start(std::array<int, 3> id);
  /// Never answers Running.
  Outcome resume();
  /// Of the step that ran last, such as the loop in which the program waits.
  const SourceSpan& place() const;

 private:
  /// One side of a combination: an element of each of a list of tiles.
  struct Element {
    const std::vector<uint64_t*>& tiles;
    size_t index;
  };

  uint64_t* at(ir::Value value) { return &storage_[launch_.plan.slots[value.index]]; }
  int64_t integer(ir::Value value) { return ir::signExtend(fn_.element(value), *at(value)); }

  Outcome advance(size_t& next);
  void enterFor(const Step& step);
  Outcome finishTrip(const Step& step);
  void execute(const Step& step);
  void rearrange(const ir::Op& op);
  void access(const ir::Op& op);
  void combineAlongAxis(const Step& step);
  /// Replaces `into`, which is one of the other two, by their combination.
  void combine(const Step& step, Element earlier, Element later, Element into);

  Launch& launch_;
  const ir::Function& fn_;
  std::vector<uint64_t> storage_;
  std::array<int, 3> id_{};
  size_t next_ = 0;
  uint64_t polls_ = 0;
};

}  // namespace tilework::interp
