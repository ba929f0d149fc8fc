#include "interp/interpreter.h"
#include "runtime/targets.h"

namespace tilework::runtime {
namespace {

class Interpreted final : public Executable {
 public:
  explicit Interpreted(ir::Function function) : function_(std::move(function)) {}

  bool launch(const Launch& launch) const override {
    std::vector<uint64_t> bits;
    std::vector<interp::MemoryRange> memory;
    for (const Argument& argument : launch.arguments) {
      bits.push_back(argument.bits);
      if (argument.begin < argument.end) memory.push_back({argument.begin, argument.end, argument.writable});
    }
    interp::Options options;
    if (launch.isBounded) options.memory = std::move(memory);
    if (launch.poll) options.poll = launch.poll;
    interp::run(function_, launch.grid, bits, options);
    return true;
  }

 private:
  ir::Function function_;
};

class InterpreterBackend final : public Backend {
 public:
  InterpreterBackend() : Backend("interpreter") {}

  std::unique_ptr<Executable> compile(CompileJob job) const override {
    return std::make_unique<Interpreted>(std::move(job.function));
  }
};

}  // namespace

std::unique_ptr<Backend> makeInterpreterBackend() { return std::make_unique<InterpreterBackend>(); }

}  // namespace tilework::runtime
