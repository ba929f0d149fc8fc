#include "runtime/gpu_program.h"

#include "ir/printer.h"
#include "runtime/disk_cache.h"
#include "runtime/record.h"
#include "support/format.h"
#include "support/stopwatch.h"

namespace tilework::runtime {
namespace {

/// Returns whether the result came from the disk. Dumps need the work to be done.
template <typename T, typename Make>
bool recallOrMake(const CompileJob& job, const std::string& key, T& result, Make make) {
  return DiskCache::ofCode(job.settings)
      .findOrMake(
          key, [&](std::string_view bytes) { return job.dumpFolder.empty() && decode(bytes, result); },
          [&] { return encode(result = make()); });
}

nvidia::Program runPasses(CompileJob& job, const std::string& architecture) {
  int stages = 0;
  const nvidia::StageObserver dumpStage = [&](std::string_view stage, const ir::Function& fn) {
    job.dump(strf("{:02}-{}.ir", ++stages, stage), ir::print(fn));
  };
  nvidia::Program program =
      nvidia::compile(std::move(job.function), architecture, job.options, job.dumpFolder.empty() ? nullptr : dumpStage);
  job.dump("kernel.ptx", program.ptx);
  job.dump("remarks.txt", join(program.remarks, "", [](const std::string& remark) { return remark + "\n"; }));
  return program;
}

}  // namespace

nvidia::Program compileProgram(CompileJob& job, const std::string& architecture, Report& report) {
  const std::string key = strf("ptx for {}\n{}", architecture, std::exchange(job.identity, {}));
  nvidia::Program program;
  report.fromDiskCache = recallOrMake(job, key, program, [&] {
    const Stopwatch watch;
    nvidia::Program made = runPasses(job, architecture);
    report.passSeconds = watch.seconds();
    return made;
  });
  report.listings = {{"ptx", program.ptx}};
  report.remarks = program.remarks;
  report.alternatives = program.alternatives;
  report.threads = program.recipe.threads;
  report.sharedBytes = program.recipe.sharedBytes;
  report.readsPastEnds = program.recipe.readsWholeVectors;
  return program;
}

std::optional<nvidia::Assembly> assembleProgram(const CompileJob& job, const std::string& ptx,
                                                const std::string& architecture) {
  const std::optional<FileInfo> ptxas = nvidia::findAssembler(job.settings.assemblerPlaces);
  if (!ptxas) return std::nullopt;
  const bool fuse = job.options.fuseMultiplyAdd;
  const std::string key = strf("cubin for {} by {} {} {} fusing {} {}\n{}", architecture, ptxas->path, ptxas->bytes,
                               ptxas->modified, fuse, job.settings.assemblerOptions, ptx);
  nvidia::Assembly assembly;
  recallOrMake(job, key, assembly,
               [&] { return nvidia::assemble(ptxas->path, ptx, architecture, fuse, job.settings.assemblerOptions); });
  job.dump("ptxas.log", strf("{}\n{}", assembly.assembler, assembly.log));
  job.dump("kernel.cubin", assembly.cubin);
  return assembly;
}

}  // namespace tilework::runtime
