#include "runtime/amd_executable.h"

#include <algorithm>

#include "amd/linker.h"
#include "amd/printer.h"
#include "ir/printer.h"
#include "llvm/provider.h"
#include "runtime/disk_cache.h"
#include "support/error.h"
#include "support/print.h"
#include "support/stopwatch.h"
#include "support/warning.h"

namespace tilework::runtime {
namespace {

amd::Program runPasses(CompileJob& job, const amd::Architecture& architecture, Report& report) {
  const Stopwatch watch;
  int stages = 0;
  const gpu::StageObserver dumpStage = [&](std::string_view stage, const ir::Function& fn) {
    job.dump(strf("{:02}-{}.ir", ++stages, stage), ir::print(fn));
  };
  job.identity = {};
  amd::Program program =
      amd::compile(std::move(job.function), architecture, job.options, job.dumpFolder.empty() ? nullptr : dumpStage);
  job.dump("kernel.ll", program.llvm);
  job.dump("remarks.txt", join(program.remarks, "", [](const std::string& remark) { return remark + "\n"; }));
  report = {.listings = {{"llir", program.llvm}},
            .remarks = program.remarks,
            .alternatives = program.alternatives,
            .threads = program.recipe.threads,
            .sharedBytes = program.recipe.sharedBytes,
            .passSeconds = watch.seconds()};
  return program;
}

amd::LinkerPlaces linkerPlaces(const Settings& settings) {
  amd::LinkerPlaces places{environmentVariable("TILEWORK_LLD"), settings.assemblerPlaces.packageFolders};
  if (const std::string root = environmentVariable("ROCM_PATH"); !root.empty())
    places.toolFolders.push_back(root + "/llvm/bin");
  places.toolFolders.emplace_back("/opt/rocm/llvm/bin");
  for (std::string& folder : searchPath()) places.toolFolders.push_back(std::move(folder));
  return places;
}

void printMessages(const std::vector<amd::MessageFormat>& formats, const std::vector<uint64_t>& words) {
  for (size_t at = 0; at < words.size() && words[at] < formats.size();) {
    const amd::MessageFormat& format = formats[words[at++]];
    if (at + format.numbers <= words.size()) printFormatted(format.text, words.data() + at);
    at += format.numbers;
  }
}

}  // namespace

AmdExecutable::AmdExecutable(const Backend& backend, CompileJob given)
    : architecture(amd::architectureNamed(backend.architecture())),
      job(std::move(given)),
      types(parameterTypes(job.function)),
      program(runPasses(job, architecture, report)),
      backend_(backend),
      plan_(program.recipe, types) {}

// As for the CPU, the cache is keyed on the LLVM text, which takes a small part of LLVM's time to make.
const nvidia::Assembly& AmdExecutable::codeObject(bool* wasOnDisk) const {
  const auto made = [&] {
    const std::lock_guard lock(mutex_);
    return codeObject_.has_value();
  };
  if (made()) return *codeObject_;
  // No lock is held meanwhile, since llvmlite waits for Python's.
  const Stopwatch watch;
  const std::string triple = strf("{}--{}", amd::kTriple, architecture.name);
  nvidia::Assembly assembly{.assembler = "LLVM and ld.lld"};
  const auto accept = [&](std::string_view found) { return !(assembly.cubin = found).empty(); };
  const auto make = [&] {
    const std::string linker = amd::findLinker(linkerPlaces(job.settings));
    return assembly.cubin =
               amd::link(linker, llvm::compileToObject(program.llvm, triple, environmentVariable("TILEWORK_LLVM")));
  };
  const bool found =
      DiskCache::ofCode(job.settings).findOrMake(strf("code object for {}\n{}", triple, program.llvm), accept, make);
  if (wasOnDisk != nullptr) *wasOnDisk = found;
  job.dump("kernel.hsaco", assembly.cubin);
  const amd::Resources resources = amd::resourcesOf(assembly.cubin);
  assembly.registers = resources.registers;
  assembly.spillBytes = resources.scratchBytes;
  assembly.seconds = found ? 0 : watch.seconds();
  const std::lock_guard lock(mutex_);
  if (!codeObject_) codeObject_ = std::move(assembly);
  return *codeObject_;
}

bool AmdExecutable::launch(const Launch& launch) const {
  BlockLaunch blocks;
  plan_.fill(blocks, launch, 0, nullptr);
  // A dispatch counts threads, in 32 bits.
  if (uint64_t{blocks.blocks[0]} * program.recipe.threads > UINT32_MAX) {
    fail(ErrorKind::Limit, "grid-too-large",
         "on an AMD GPU a grid's first axis has under 2^32 threads, not {} times {}", blocks.blocks[0],
         program.recipe.threads);
  }
  for (uint32_t& extent : blocks.blocks) blocks.parameters.push_back(&extent);
  program.formats.empty() ? start(launch, blocks, 0) : startAndPrint(launch, blocks);
  return true;
}

void AmdExecutable::startAndPrint(const Launch& launch, BlockLaunch& blocks) const {
  const std::unique_ptr<Workbench> workbench = backend_.workbench(launch.stream);
  if (!workbench) userError("capturing", "on an AMD GPU a kernel that prints cannot be part of a graph");
  uint64_t buffer = workbench->allocate(amd::kMessageWords * sizeof(uint64_t));
  if (buffer == 0) fail(ErrorKind::Limit, "device-limit", "there is no memory for what the kernel prints");
  uint64_t wanted = 0;
  workbench->copy(buffer, reinterpret_cast<uint64_t>(&wanted), sizeof wanted);
  blocks.parameters.push_back(&buffer);
  start(launch, blocks, buffer);
  workbench->copy(reinterpret_cast<uint64_t>(&wanted), buffer, sizeof wanted);
  std::vector<uint64_t> words(std::min(wanted, amd::kMessageWords - 1));
  if (words.empty()) return;
  workbench->copy(reinterpret_cast<uint64_t>(words.data()), buffer + sizeof wanted, words.size() * sizeof(uint64_t));
  printMessages(program.formats, words);
  if (wanted > words.size())
    warn(strf("kernel {} printed more than its buffer holds, and the rest is lost", program.threads.name));
}

}  // namespace tilework::runtime
