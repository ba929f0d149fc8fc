#include <atomic>
#include <utility>

#include "cpu/threads.h"
#include "runtime/cpu_executable.h"
#include "runtime/cpu_program.h"
#include "runtime/targets.h"
#include "support/error.h"
#include "support/warning.h"

namespace tilework::runtime {
namespace {

std::unique_ptr<Executable> compileNatively(const CompileJob& job) {
  Report report;
  auto executable = std::make_unique<CpuExecutable>(
      compileForCpu(job, cpu::chooseIsa(environmentVariable("TILEWORK_CPU_ISA")), report));
  executable->report = std::move(report);
  return executable;
}

class CpuBackend final : public Backend {
 public:
  CpuBackend() : Backend("cpu") {}

  std::string model() const override {
    return strf("{}, {} threads, instructions '{}'", cpu::processorName(), cpu::threadCount(),
                environmentVariable("TILEWORK_CPU_ISA"));
  }

  std::unique_ptr<Executable> compile(CompileJob job) const override {
    try {
      return compileNatively(job);
    } catch (const Error& error) {
      const bool lacksLlvm = error.code() == "no-llvm";
      if (!lacksLlvm && (error.code() != "unsupported-cpu" || error.kind() != ErrorKind::Environment)) throw;
      if (!warned_.exchange(true)) {
        warn(strf("kernels run in the interpreter, which is far slower than native code.{}\n{}",
                  lacksLlvm ? " Run `pip install llvmlite`, or install libLLVM 16 or later." : "", error.what()));
      }
    }
    return hostBackendNamed("interpreter").compile(std::move(job));
  }

 private:
  mutable std::atomic<bool> warned_ = false;
};

}  // namespace

std::unique_ptr<Backend> makeCpuBackend() { return std::make_unique<CpuBackend>(); }

}  // namespace tilework::runtime
