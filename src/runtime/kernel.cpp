#include "runtime/kernel.h"

#include <algorithm>
#include <bit>

#include "gpu/trace.h"
#include "ir/printer.h"
#include "support/checksum.h"
#include "support/error.h"
#include "support/process.h"

namespace tilework::runtime {
namespace {

/// More than an eighth of its registers.
bool spillsMuch(const Report& report) { return report.spillBytes > report.registers / 2; }

void checkOptions(const gpu::Options& options) {
  if (options.numWarps < 1 || options.numWarps > 32 || !std::has_single_bit<unsigned>(options.numWarps)) {
    userError("bad-option", "num_warps must be a power of two up to 32, not {}", options.numWarps);
  }
  if (options.numStages < 0) userError("bad-option", "num_stages must not be negative, and is {}", options.numStages);
  if (options.maxRegisters < 0 || options.maxRegisters > 256) {
    userError("bad-option", "maxnreg must be at most 256, and not negative, but is {}", options.maxRegisters);
  }
}

std::string describe(const gpu::Options& options) {
  // The bindings stop compiling when an option is added, which must then join the key.
  const auto& [warps, stages, registers, fuses, overrides, hints, isCooperative, isTraced, isExplicit] = options;
  const auto& [hasFewPrograms, rowsStraddleLines] = hints;
  return strf("warps {} stages {} registers {} fusing {} overrides [{}] few programs {} straddling rows {}{}{}{}",
              warps, stages, registers, fuses, join(overrides.items(), " "), hasFewPrograms, rowsStraddleLines,
              isCooperative ? " cooperative" : "", isTraced ? " traced" : "", isExplicit ? " explicit" : "");
}

}  // namespace

Kernel::Kernel(ir::Function function, const Backend& backend, gpu::Options options, Settings settings,
               const std::vector<Specialization>& allowed)
    : function_(std::move(function)),
      backend_(backend),
      options_(options),
      settings_(std::move(settings)),
      allowed_(allowed),
      finder_(function_, analysis::usageOf(function_), allowed) {
  checkOptions(options_);
  finder_.readsMisaligned = backend.residentWarps == 0;
  options_.overrides = options_.overrides | settings_.overrides;
}

const Variant& Kernel::compile(const Launch& launch) {
  FactKey facts = finder_.find(launch);
  if (backend_.residentWarps > 0) facts.hints = finder_.hintsFor(launch, backend_.residentWarps / options_.numWarps);
  const Variant& variant = variantFor(facts, 0);
  if (!variant.executable->report.readsPastEnds || !couldLeaveAllocation(launch)) return variant;
  return variantFor(facts, gpu::Overrides::bitOf(gpu::Transformation::Realign));
}

// Reading on to a vector's end cannot fault, but outside the allocation it would be an error to NVIDIA's sanitizer.
bool Kernel::couldLeaveAllocation(const Launch& launch) const {
  return std::ranges::any_of(finder_.pointers(), [&](int index) {
    const Argument& argument = launch.arguments[index];
    const bool endsWithVector = argument.hasBounds() && argument.end % 16 == 0;
    return usage().parameters[index].read && !endsWithVector && backend_.endsInsideVector(argument.bits);
  });
}

const Variant& Kernel::launch(Launch& launch) {
  const Variant& variant = compile(launch);
  launch.isBounded = variant.facts.offsetsFit32Bits || finder_.isBounded(launch);
  if (launch.isEmpty() || variant.executable->launch(launch)) return variant;
  const Variant& fallback = variantFor(variant.facts, variant.unfit | gpu::Overrides::bitOf(gpu::Transformation::Tma));
  if (fallback.executable->launch(launch)) return fallback;
  // Only a kernel that asks for the copy engine itself still has tensor maps.
  userError(
      "bad-descriptor",
      "TMA cannot take a descriptor of {}: its address and strides must be multiples of 16 bytes, and its strides "
      "under 2^40 and not negative",
      name());
}

std::shared_ptr<Kernel> Kernel::with(gpu::Overrides overrides) const {
  gpu::Options options = options_;
  options.overrides = options.overrides | overrides;
  return std::make_shared<Kernel>(function_, backend_, options, settings_, allowed_);
}

std::shared_ptr<Kernel> Kernel::traced() const {
  ir::Function function = function_;
  function.addParameter({gpu::kTraceParameter}, ir::Scalar::Ptr);
  function.addParameter({"the bytes of a track"}, ir::Scalar::I32);
  function.addParameter({"the blocks traced"}, ir::Scalar::I32);
  gpu::Options options = options_;
  options.isTraced = true;
  std::vector<Specialization> allowed = allowed_;
  if (!allowed.empty()) allowed.resize(function.parameters.size(), Specialization::None);
  return std::make_shared<Kernel>(std::move(function), backend_, options, settings_, allowed);
}

ir::Function Kernel::specialized(const FactKey& facts) const {
  ir::Function function = function_;
  opt::specialize(function, facts.facts());
  return function;
}

const Variant& Kernel::variantFor(const FactKey& facts, uint32_t unfit) {
  const auto matches = [&](const Variant& variant) { return variant.unfit == unfit && variant.facts == facts; };
  if (const Variant* variant = variants_.find(matches)) return *variant;
  const std::lock_guard lock(compiling_);
  if (const Variant* variant = variants_.find(matches)) return *variant;
  uint32_t disabled = unfit;
  std::unique_ptr<Executable> executable = backend_.compile(jobFor(facts, disabled));
  if (const Report& report = executable->report;
      spillsMuch(report) && std::ranges::count(report.alternatives, "-crowd") > 0) {
    disabled |= gpu::Overrides::bitOf(gpu::Transformation::Crowd);
    executable = backend_.compile(jobFor(facts, disabled));
  }
  if ((unfit & gpu::Overrides::bitOf(gpu::Transformation::Realign)) != 0) {
    executable->report.remarks.emplace_back("no realign: an allocation's size is no multiple of 16 bytes");
  }
  return variants_.add({facts, unfit, std::move(executable), disabled});
}

CompileJob Kernel::jobFor(const FactKey& facts, uint32_t disabled) const {
  CompileJob job{specialized(facts), options_, settings_};
  job.options.hints = facts.hints;
  job.options.overrides.disabled |= disabled;
  const std::string source = strf("{}\n{}", describe(job.options), ir::print(job.function, {.locations = true}));
  job.identity = strf("build {}\n{}", buildIdentity(), source);
  if (!settings_.dumpFolder.empty()) {
    job.dumpFolder = strf("{}/{:.48}-{:08x}", settings_.dumpFolder, name(), checksum(backend_.name() + source) >> 32);
    job.dump("options.txt", strf("{} {}\n", backend_.name(), describe(job.options)));
    job.dump("00-specialized.ir", ir::print(job.function));
  }
  return job;
}

}  // namespace tilework::runtime
