#include "runtime/gpu_program.h"

#include "ir/printer.h"
#include "runtime/disk_cache.h"
#include "runtime/record.h"
#include "support/format.h"
#include "support/stopwatch.h"

namespace tilework::runtime {
namespace {

/// Leaves the result as it is on a miss.
template <typename T>
bool recall(const CompileJob& job, const std::string& key, T& result) {
  if (!job.dumpFolder.empty()) return false;
  const std::optional<std::string> bytes = DiskCache(job.settings.cacheFolder, job.settings.cacheBytes).find(key);
  return bytes && decode(*bytes, result);
}

template <typename T>
void remember(const CompileJob& job, const std::string& key, const T& result) {
  DiskCache(job.settings.cacheFolder, job.settings.cacheBytes).store(key, encode(result));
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
  const Stopwatch watch;
  const std::string key = strf("ptx for {}\n{}", architecture, std::exchange(job.identity, {}));
  nvidia::Program program;
  report.fromDiskCache = recall(job, key, program);
  if (!report.fromDiskCache) {
    program = runPasses(job, architecture);
    remember(job, key, program);
  }
  report.listings = {{"ptx", program.ptx}};
  report.remarks = program.remarks;
  report.alternatives = program.alternatives;
  report.threads = program.recipe.threads;
  report.sharedBytes = program.recipe.sharedBytes;
  report.passSeconds = watch.seconds();
  return program;
}

std::optional<nvidia::Assembly> assembleProgram(const CompileJob& job, const std::string& ptx,
                                                const std::string& architecture) {
  const std::optional<FileInfo> ptxas = nvidia::findAssembler(job.settings.assemblerPlaces);
  if (!ptxas) return std::nullopt;
  const bool fuse = job.options.fuseMultiplyAdd;
  const std::string key = strf("cubin for {} by {} {} {} fusing {}\n{}", architecture, ptxas->path, ptxas->bytes,
                               ptxas->modified, fuse, ptx);
  nvidia::Assembly assembly;
  if (recall(job, key, assembly)) return assembly;
  assembly = nvidia::assemble(ptxas->path, ptx, architecture, fuse);
  remember(job, key, assembly);
  job.dump("ptxas.log", strf("{}\n{}", assembly.assembler, assembly.log));
  job.dump("kernel.cubin", assembly.cubin);
  return assembly;
}

}  // namespace tilework::runtime
