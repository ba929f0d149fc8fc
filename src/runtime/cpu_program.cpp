#include "runtime/cpu_program.h"

#include <utility>

#include "cpu/abi.h"
#include "llvm/provider.h"
#include "runtime/disk_cache.h"
#include "support/format.h"
#include "support/stopwatch.h"

namespace tilework::runtime {

// The cache is keyed on the LLVM text. Making that takes a small part of LLVM's time, and variants that differ only
// in what a CPU ignores, such as `num_warps`, share an entry.
cpu::Program compileForCpu(const CompileJob& job, const cpu::Isa& isa, Report& report) {
  const Stopwatch watch;
  cpu::Program program = cpu::compile(job.function, isa);
  report = {.listings = {{"llvm", program.llvm}},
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
  return program;
}

}  // namespace tilework::runtime
