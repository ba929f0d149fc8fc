#include <atomic>
#include <utility>

#include "cpu/kernel.h"
#include "cpu/threads.h"
#include "llvm/provider.h"
#include "runtime/disk_cache.h"
#include "runtime/targets.h"
#include "support/error.h"
#include "support/stopwatch.h"
#include "support/warning.h"

namespace tilework::runtime {
namespace {

class Native final : public Executable {
 public:
  explicit Native(cpu::Program program) : kernel_(std::move(program)) {}

  bool launch(const Launch& launch) const override {
    InlineVector<uint64_t, kUsualArguments> bits;
    for (const Argument& argument : launch.arguments) bits.push_back(argument.bits);
    kernel_.launch(launch.grid, bits.begin(), launch.poll);
    return true;
  }

 private:
  cpu::Kernel kernel_;
};

/// The cache is keyed on the LLVM text. Making that takes a small part of LLVM's time, and variants that differ only
/// in what a CPU ignores, such as `num_warps`, share an entry.
std::unique_ptr<Executable> compileNatively(const CompileJob& job) {
  const Stopwatch watch;
  const cpu::Isa& isa = cpu::chooseIsa(environmentVariable("TILEWORK_CPU_ISA"));
  cpu::Program program = cpu::compile(job.function, isa);
  Report report{.listings = {{"llvm", program.llvm}},
                .remarks = {strf("{} code with {} bytes of scratch for each thread", isa.name, program.scratchBytes)},
                .passSeconds = watch.seconds()};
  job.dump("kernel.ll", program.llvm);

  const auto accept = [&](std::string_view object) {
    program.object = object;
    return true;
  };
  report.fromDiskCache =
      DiskCache::ofCode(job.settings).findOrMake("object for\n" + std::exchange(program.llvm, {}), accept, [&] {
        return program.object =
                   llvm::compileToObject(report.listings[0].second, cpu::kTriple, environmentVariable("TILEWORK_LLVM"));
      });
  job.dump("kernel.o", program.object);

  auto executable = std::make_unique<Native>(std::move(program));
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
