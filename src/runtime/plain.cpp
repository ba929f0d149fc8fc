#include "runtime/plain.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "runtime/gpu_program.h"
#include "support/error.h"

namespace tilework::runtime {
namespace {

class Binary final : public Executable {
 public:
  Binary(CompileJob job, const std::string& architecture) {
    const nvidia::Program program = compileProgram(job, architecture, report);
    const gpu::LaunchRecipe& recipe = program.recipe;
    if (!recipe.tensorMaps.empty())
      userError("unsupported", "{} uses TMA, which needs Tilework's own launcher", job.function.name);
    TW_CHECK(!recipe.persistent && recipe.divisors.empty());
    std::optional<nvidia::Assembly> assembly = assembleProgram(job, program.ptx, architecture);
    if (!assembly) nvidia::reportMissingAssembler(job.settings.assemblerPlaces);
    assembly_ = std::move(*assembly);
    report.spillBytes = assembly_.spillBytes;
    report.registers = assembly_.registers;
  }

  bool launch(const Launch& /*launch*/) const override { internalError("plain code is for other launchers"); }
  nvidia::Assembly assembly() const override { return assembly_; }

 private:
  nvidia::Assembly assembly_;
};

class PlainBackend final : public Backend {
 public:
  using Backend::Backend;

  std::unique_ptr<Executable> compile(CompileJob job) const override {
    return std::make_unique<Binary>(std::move(job), name());
  }
};

const Backend& plainBackend(const std::string& architecture) {
  static auto& backends = *new std::map<std::string, PlainBackend>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return backends.try_emplace(architecture, architecture).first->second;
}

/// Facts that the kernel cannot use are left out, as the launcher leaves them out.
FactKey factsFrom(const Promises& promises, const Kernel& kernel) {
  const analysis::Usage& usage = kernel.usage();
  TW_CHECK(promises.arguments.size() == usage.parameters.size());
  FactKey key{.offsetsFit32Bits = promises.offsetsFit32Bits};
  for (size_t i = 0; i < usage.parameters.size(); ++i) {
    const opt::ArgumentFacts& promised = promises.arguments[i];
    const int capped = promised.divisor | usage.parameters[i].divisor;
    key.arguments.push_back({.aliasClass = static_cast<uint16_t>(promised.aliasClass),
                             .divisor = static_cast<uint8_t>(capped & -capped),
                             .nonNegative = promised.nonNegative && usage.parameters[i].signMatters});
  }
  key.hints.hasFewPrograms = promises.hasFewPrograms && usage.loadsInLoop && !usage.hasProducts;
  if (promises.offsetsFit32Bits) {
    const auto isNonNegative = [&](int index) { return promises.arguments[index].nonNegative; };
    key.provenSigns = analysis::SignProver(kernel.function()).proveForAnyGrid(isNonNegative);
  }
  return key;
}

}  // namespace

PlainKernel compilePlain(const Kernel& model, const Promises& promises) {
  gpu::Options options = model.options();
  for (const auto needsLauncher : {gpu::Transformation::Tma, gpu::Transformation::Persistence,
                                   gpu::Transformation::Reciprocals, gpu::Transformation::EarlyStart}) {
    options.overrides.disabled |= gpu::Overrides::bitOf(needsLauncher);
  }
  auto kernel =
      std::make_shared<Kernel>(model.function(), plainBackend(model.backend().name()), options, model.settings());
  const Variant& variant = kernel->compile(factsFrom(promises, *kernel));
  return {std::move(kernel), &variant};
}

}  // namespace tilework::runtime
