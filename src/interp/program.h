// One program of a grid, which runs until it ends or waits.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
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
  Waiting,  ///< Is stuck, or has been round a loop with an atomic or a volatile load for a while.
};

/// A subclass can keep a word of *notes* beside each element. They follow it wherever it only moves, and the subclass
/// writes them for the elements that are computed or loaded.
class Program {
 public:
  explicit Program(Launch& launch, bool keepsNotes = false)
      : launch_(launch), fn_(launch.fn), words_(launch.plan.words), storage_(words_ * (keepsNotes ? 2 : 1)) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  virtual void start(std::array<int, 3> id);
  /// Never answers Running.
  Outcome resume();
  /// Whether it will repeat the same trip of a loop until another program changes memory.
  bool isStuck() const { return stuckAt_ == launch_.memory.version(); }
  /// Of the step that ran last, such as the loop in which the program waits.
  const SourceSpan& place() const;

 protected:
  uint64_t* at(ir::Value value) { return &storage_[launch_.plan.slots[value.index]]; }
  uint64_t* notesOf(ir::Value value) { return at(value) + words_; }

  virtual void apply(const Step& step);
  virtual void execute(const Step& step);
  /// Called before a branch or a loop goes by the scalar in `slot`.
  virtual void decide(const Step& /*step*/, size_t /*slot*/) {}
  /// Does what a load, a store or an atomic does with one element whose mask is true, at `address`.
  void accessElement(const ir::Op& op, ir::Scalar type, size_t element, uint64_t address);

  Launch& launch_;
  const ir::Function& fn_;
  size_t words_;  ///< The notes start here in the storage.
  std::vector<uint64_t> storage_;
  std::array<int, 3> id_{};

 private:
  /// A tile that is being combined, or its notes, and the combiner's scalars for it.
  struct Strand {
    uint64_t* tile;
    uint64_t* earlier;
    uint64_t* later;
    const uint64_t* combined;
    uint64_t* result;
  };

  int64_t integer(ir::Value value) { return ir::signExtend(fn_.element(value), *at(value)); }

  Outcome advance(size_t& next);
  void move(size_t to, size_t from, size_t size);
  void enterFor(const Step& step);
  Outcome finishTrip(const Step& step);
  /// `plane` is 0 for the elements, and `words_` for their notes.
  void rearrange(const ir::Op& op, size_t plane);
  void access(const ir::Op& op);
  void combineAlongAxis(const Step& step);
  /// Replaces the elements at `into`, which is one of the other two, by their combination.
  void combine(const Step& step, const std::vector<Strand>& strands, size_t earlier, size_t later, size_t into);

  size_t next_ = 0;
  uint64_t polls_ = 0;
  std::optional<uint64_t> stuckAt_;  ///< A version of memory.
};

using ProgramMaker = std::function<std::unique_ptr<Program>()>;

/// As interp::run, with programs of the caller's making. Each is started again and again.
void runPrograms(Launch& launch, const ProgramMaker& makeProgram);

}  // namespace tilework::interp
