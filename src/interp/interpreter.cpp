#include "interp/interpreter.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "interp/program.h"
#include "support/error.h"

namespace tilework::interp {
namespace {

/// Takes turns among the waiting programs, and starts more only as fast as those need company.
class Scheduler {
 public:
  Scheduler(Launch& launch, const ProgramMaker& makeProgram)
      : launch_(launch),
        makeProgram_(makeProgram),
        total_(static_cast<__uint128_t>(launch.grid[0]) * launch.grid[1] * launch.grid[2]) {}

  void run() {
    startPrograms(1);
    while (!waiting_.empty()) {
      const uint64_t version = launch_.memory.version();
      const size_t turns = waiting_.size();
      std::erase_if(waiting_, [](const auto& program) { return program->resume() == Outcome::Finished; });
      const bool idle = launch_.memory.version() == version && waiting_.size() == turns;
      if (started_ < total_) {
        startPrograms(idle ? turns : 1);
        continue;
      }
      if (idle && std::ranges::all_of(waiting_, &Program::isStuck)) {
        throw Error(ErrorKind::User, "deadlock",
                    strf("the {} unfinished programs all wait, and memory no longer changes", waiting_.size()),
                    waiting_.front()->place());
      }
    }
  }

 private:
  /// Until `waiters` of them wait, or the grid ends.
  void startPrograms(size_t waiters) {
    const auto [width, height, depth] = launch_.grid;
    std::unique_ptr<Program> program;
    while (waiters > 0 && started_ < total_) {
      if (!program) program = makeProgram_();
      const uint64_t index = started_++;
      program->start({static_cast<int>(index % width), static_cast<int>(index / width % height),
                      static_cast<int>(index / width / height)});
      if (program->resume() == Outcome::Finished) continue;
      waiting_.push_back(std::exchange(program, nullptr));
      --waiters;
    }
  }

  Launch& launch_;
  const ProgramMaker& makeProgram_;
  __uint128_t total_;
  uint64_t started_ = 0;
  std::vector<std::unique_ptr<Program>> waiting_;
};

}  // namespace

void runPrograms(Launch& launch, const ProgramMaker& makeProgram) { Scheduler(launch, makeProgram).run(); }

void run(const ir::Function& fn, std::array<int, 3> grid, std::span<const uint64_t> arguments, const Options& options) {
  TW_CHECK(arguments.size() == fn.parameters.size());
  if (grid[0] <= 0 || grid[1] <= 0 || grid[2] <= 0) return;
  Launch launch{fn, planOf(fn), grid, arguments, options, Memory(options.memory)};
  runPrograms(launch, [&] { return std::make_unique<Program>(launch); });
}

}  // namespace tilework::interp
