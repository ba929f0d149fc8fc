#include "aot/packer.h"

#include <algorithm>

#include "aot/launcher.h"
#include "ir/printer.h"
#include "ir/scalar.h"
#include "runtime/cpu_program.h"
#include "runtime/gpu_program.h"
#include "runtime/record.h"
#include "support/process.h"

namespace tilework::aot {
namespace {

using runtime::FactKey;

struct Code final : runtime::Executable {
  bool launch(const runtime::Launch&) const override { internalError("this code is for a package"); }

  Package::Variant variant;
  std::string dumpFolder;
};

/// Compiles for a machine that need not be this one.
class Target final : public runtime::Backend {
 public:
  explicit Target(const std::string& name) : Backend(name) {
    for (const cpu::Isa* known : cpu::kInstructionSets) isa_ = known->name == name ? known : isa_;
    if (isGpu()) residentWarps = nvidia::architectureNamed(name).warpsPerMultiprocessor;
  }

  bool isGpu() const { return isa_ == nullptr; }
  std::string architecture() const override { return isGpu() ? name() : ""; }

  std::unique_ptr<runtime::Executable> compile(runtime::CompileJob job) const override {
    auto code = std::make_unique<Code>();
    code->dumpFolder = job.dumpFolder;
    code->variant.target = name();
    if (!isGpu()) {
      code->variant.program = encode(compileForCpu(job, *isa_, code->report));
      return code;
    }
    const nvidia::Program program = compileProgram(job, name(), code->report);
    const std::optional<nvidia::Assembly> assembly = assembleProgram(job, program.ptx, name());
    if (!assembly) nvidia::reportMissingAssembler(job.settings.assemblerPlaces);
    code->report.spillBytes = assembly->spillBytes;
    code->report.registers = assembly->registers;
    // Without the log, which names temporary files, the same input gives the same bytes.
    code->variant.program = runtime::encode(nvidia::Program{program.entry, program.ptx, program.recipe});
    code->variant.assembly = runtime::encode(nvidia::Assembly{.cubin = assembly->cubin});
    return code;
  }

 private:
  const cpu::Isa* isa_ = nullptr;
};

/// Finds facts as the launcher does, on launches that stand for the usual kinds.
class Ladder {
 public:
  Ladder(const ir::Function& function, const std::vector<Leaf>& leaves)
      : function_(function), leaves_(leaves), finder_(function, analysis::usageOf(function)) {
    for (const Leaf& leaf : leaves) promises.push_back(leaf.promise);
  }

  /// From the most assumed to the least. The last holds for every launch that keeps the promises.
  std::vector<FactKey> rungs() const {
    std::vector<FactKey> result;
    for (const bool mayOverlap : {false, true}) {
      for (const Sizes sizes : {Sizes::Round, Sizes::RoundStrides, Sizes::Odd}) {
        FactKey facts = factsOf(sizes, true);
        if (mayOverlap) forgetExtents(facts);
        if (std::ranges::count(result, facts) == 0) result.push_back(facts);
      }
    }
    FactKey least = factsOf(Sizes::Odd, false);
    forgetExtents(least);
    least.provenSigns = 0;
    for (FactKey::Entry& entry : least.arguments) entry.nonNegative = false;
    result.push_back(least);
    return result;
  }

  const analysis::Usage& usage() const { return finder_.usage(); }

  std::vector<Package::Promise> promises;

 private:
  enum class Sizes : uint8_t { Round, RoundStrides, Odd };

  FactKey factsOf(Sizes sizes, bool arePointersAligned) const {
    constexpr uint64_t kRound = 4096;
    constexpr uint8_t kUsualDivisor = 16;
    std::vector<PassedArgument> arguments;
    for (size_t i = 0; i < leaves_.size(); ++i) {
      const auto& [name, type, promise, count] = leaves_[i];
      const bool isRound = sizes == Sizes::Round || (sizes == Sizes::RoundStrides && usage().parameters[i].isStride);
      if (type.isPointer()) {
        const int misalignment = arePointersAligned ? 0 : std::max(promise.divisor, ir::bytesOf(promise.element));
        arguments.push_back({((i + 1) << 32) + misalignment, count.empty() ? kUnknownCount : int64_t{kRound}});
      } else if (type.isFloat()) {
        arguments.push_back({type.isEmulated() ? 0 : ir::encodeFloat(type.scalar(), 1)});
      } else {
        const uint64_t round = type.bits() < 16 ? 64 : kRound;
        arguments.push_back({promise.isOne ? 1 : isRound ? round : round + promise.divisor});
      }
    }
    runtime::Launch launch;
    describeArguments(function_, promises, arguments.data(), launch);
    FactKey facts = finder_.find(launch);
    // The next variant down knows nothing of a size, so the best must not ask more of it than most launches have.
    for (FactKey::Entry& entry : facts.arguments) entry.divisor = std::min(entry.divisor, kUsualDivisor);
    if (sizes != Sizes::Round) facts.hints.rowsStraddleLines = finder_.hintsFor(launch, 0).rowsStraddleLines;
    return facts;
  }

  /// What follows from the pointers' sizes differs from launch to launch; only `noalias` holds for all.
  void forgetExtents(FactKey& facts) const {
    facts.offsetsFit32Bits = false;
    for (size_t i = 0; i < leaves_.size(); ++i) {
      if (!leaves_[i].count.empty()) facts.arguments[i].aliasClass = 0;
    }
  }

  const ir::Function& function_;
  const std::vector<Leaf>& leaves_;
  runtime::FactFinder finder_;
};

const Code& compile(runtime::Kernel& kernel, const FactKey& facts) {
  return static_cast<const Code&>(*kernel.compile(facts).executable);
}

Package packFor(const Signature& signature, const std::vector<Target>& targets, std::vector<bool>& isWritten) {
  if (targets.empty()) return {};
  const ir::Function function = signature.translate(targets.front());
  const Ladder ladder(function, signature.leaves);
  const std::vector<FactKey> rungs = ladder.rungs();
  for (size_t i = 0; i < isWritten.size(); ++i) isWritten[i] = isWritten[i] || ladder.usage().parameters[i].written;

  std::vector<Package::Variant> variants(targets.size() * rungs.size());
  forEachInParallel(variants.size(), [&](size_t index) {
    const FactKey& facts = rungs[index % rungs.size()];
    gpu::Options options = signature.options;
    // Not every array has a tensor map.
    if (&facts == &rungs.back()) options.overrides.disabled |= gpu::Overrides::bitOf(gpu::Transformation::Tma);
    runtime::Kernel kernel(function, targets[index / rungs.size()], options, runtime::Settings::fromEnvironment());
    variants[index] = compile(kernel, facts).variant;
    variants[index].facts = facts.facts();
  });

  Package package{ir::print(function), ladder.promises, signature.options.isCooperative};
  for (size_t index = 0; index < variants.size(); ++index) {
    // A variant gains nothing if the next is the same code, and takes every launch that it does.
    const bool isLast = index % rungs.size() + 1 == rungs.size();
    const bool isIdle = !isLast && variants[index + 1].program == variants[index].program &&
                        follows(variants[index + 1].facts, rungs[index % rungs.size()]);
    if (!isIdle) package.variants.push_back(variants[index]);
  }
  return package;
}

}  // namespace

std::vector<std::string> expandTargets(const std::vector<std::string>& names) {
  const auto isNamed = [&](std::string_view name) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  std::vector<std::string> targets;
  for (const cpu::Isa* isa : cpu::kInstructionSets) {
    // VNNI serves only int8 products, and would repeat every other kernel's code.
    if ((isNamed("cpu") && !isa->hasVnni) || isNamed(isa->name)) targets.emplace_back(isa->name);
  }
  for (const nvidia::Architecture& gpu : nvidia::knownArchitectures()) {
    if (isNamed(gpu.name)) targets.emplace_back(gpu.name);
  }
  for (const std::string& name : names) {
    if (name == "cpu" || std::ranges::count(targets, name) > 0) continue;
    userError("unknown-target", "there is no target '{}'; choose from cpu, avx512vnni, avx512, avx2, sse4.2, {}", name,
              join(nvidia::knownArchitectures(), ", ", [](const auto& gpu) { return std::string(gpu.name); }));
  }
  return targets;
}

Packages pack(const Signature& signature, const std::vector<std::string>& targets) {
  std::vector<Target> hosts;
  std::vector<Target> gpus;
  for (const std::string& name : targets) (Target(name).isGpu() ? gpus : hosts).emplace_back(name);
  Packages packages{.isWritten = std::vector<bool>(signature.leaves.size())};
  packages.host = packFor(signature, hosts, packages.isWritten);
  packages.gpu = packFor(signature, gpus, packages.isWritten);
  return packages;
}

std::vector<std::pair<std::string, std::string>> stagesOf(const Signature& signature, const std::string& targetName) {
  const Target target(targetName);
  const ir::Function function = signature.translate(target);
  const TemporaryFolder dumps;
  runtime::Settings settings = runtime::Settings::fromEnvironment();
  settings.dumpFolder = dumps.path();
  runtime::Kernel kernel(function, target, signature.options, settings);
  const Code& code = compile(kernel, Ladder(function, signature.leaves).rungs().front());

  std::vector<FileInfo> files = listFiles(code.dumpFolder);
  std::ranges::sort(files, {}, &FileInfo::path);
  std::vector<std::pair<std::string, std::string>> stages{{"tile", ir::print(function)}};
  for (const FileInfo& file : files) {
    const size_t start = file.path.find('-', code.dumpFolder.size()) + 1;
    if (file.path.ends_with(".ir"))
      stages.emplace_back(file.path.substr(start, file.path.size() - start - 3), readFile(file.path).value());
  }
  stages.insert(stages.end(), code.report.listings.begin(), code.report.listings.end());
  stages.emplace_back("remarks",
                      join(code.report.remarks, "", [](const std::string& remark) { return remark + "\n"; }));
  return stages;
}

}  // namespace tilework::aot
