// The innermost stage: finds the translation for a call's signature, or makes it.
#include <nanobind/stl/string.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "arguments.h"
#include "gpu/warp_count.h"
#include "inspection.h"
#include "launchable.h"
#include "runtime/targets.h"
#include "runtime/translation.h"
#include "support/error.h"
#include "support/stopwatch.h"
#include "text.h"

namespace tilework::python {
namespace {

struct LaunchOptions {
  int numWarps = 4;
  int numStages = 3;
  int maxRegisters = 0;
  std::optional<bool> fuseMultiplyAdd;
  bool debug = false;
  bool isCooperative = false;
  std::string_view assemblerOptions;  ///< The call holds the text.
  gpu::Overrides overrides;

  void addTo(SignatureKey& key) const {
    const auto pair = [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; };
    key.add(pair(numWarps, numStages));
    key.add(pair(maxRegisters,
                 8 * isCooperative + 4 * fuseMultiplyAdd.has_value() + 2 * fuseMultiplyAdd.value_or(false) + debug));
    key.add(pair(overrides.disabled, overrides.forced));
    for (const char letter : assemblerOptions) key.add(letter);
  }
};

void readOption(const Call& call, Option option, int& result) {
  const nb::handle value = call[option];
  if (!value || nb::try_cast(value, result)) return;
  userError("bad-option", "{} must be a small integer, not {}", nb::str(nameOf(option)).c_str(),
            textOf(nb::repr(value)));
}

void readOption(const Call& call, Option option, bool& result) {
  if (const nb::handle value = call[option]) result = static_cast<bool>(nb::bool_(value));
}

std::string_view textOption(const Call& call, Option option) {
  const nb::handle value = call[option];
  if (!PyUnicode_Check(value.ptr())) {
    userError("bad-option", "{} must be a string, not {}", nb::str(nameOf(option)).c_str(), kindOf(value));
  }
  return utf8Of(value);
}

bool isGpu(const runtime::Backend& backend) { return backend.residentWarps > 0; }

void checkArchitecture(std::string_view name, const std::string& architecture) {
  const std::string number = std::to_string(std::atoi(architecture.c_str() + 3));
  const std::string usual = architecture.starts_with("sm_") ? "sm" + number : architecture;
  if (name == architecture || name == usual || (usual != architecture && name == "sm_" + number)) return;
  userError("bad-option", "arch is '{}', and this launch compiles for '{}' only", name, usual);
}

void checkLibraries(nb::handle libraries) {
  if (!PyDict_Check(libraries.ptr())) userError("bad-option", "extern_libs must be a dict, not {}", kindOf(libraries));
  for (const nb::handle name : libraries) {
    if (name.equal(nb::str("libdevice"))) continue;
    userError("bad-option",
              "extern_libs names {}, but Tilework links no LLVM bitcode; it has libdevice's functions built in",
              textOf(nb::repr(name)));
  }
}

LaunchOptions readOptions(const Call& call, const runtime::Backend& backend) {
  LaunchOptions options{.overrides = call.overrides};
  if (!call.hasOptions()) return options;
  readOption(call, Option::NumWarps, options.numWarps);
  readOption(call, Option::NumStages, options.numStages);
  readOption(call, Option::MaxRegisters, options.maxRegisters);
  if (call[Option::FuseMultiplyAdd]) readOption(call, Option::FuseMultiplyAdd, options.fuseMultiplyAdd.emplace());
  readOption(call, Option::Debug, options.debug);
  readOption(call, Option::Cooperative, options.isCooperative);
  if (call[Option::AssemblerOptions]) options.assemblerOptions = textOption(call, Option::AssemblerOptions);
  if (call[Option::Architecture] && isGpu(backend))
    checkArchitecture(textOption(call, Option::Architecture), backend.architecture());
  if (call[Option::Libraries]) checkLibraries(call[Option::Libraries]);
  return options;
}

runtime::Settings currentSettings(const LaunchOptions& options) {
  runtime::Settings settings = runtime::Settings::fromEnvironment();
  if (!options.assemblerOptions.empty()) settings.assemblerOptions = options.assemblerOptions;
  for (const nb::handle entry : nb::handle(PySys_GetObject("path"))) {
    std::string folder;
    // Not the script's own folder, from which no program should be run unasked.
    if (nb::try_cast(entry, folder) && folder.ends_with("-packages")) {
      settings.assemblerPlaces.packageFolders.push_back(folder);
    }
  }
  return settings;
}

ParameterList readParameters(nb::handle self) {
  ParameterList list{.kernelName = textOf(self.attr("__name__"))};
  if (nb::cast<bool>(self.attr("_is_variadic"))) {
    userError("bad-kernel", "{} cannot be launched, since it takes *args or **kwargs", list.kernelName);
  }
  list.arraysHaveShapes = nb::cast<bool>(self.attr("_arrays_have_shapes"));
  const nb::object params = self.attr("params");
  for (const nb::handle param : params) {
    const auto says = [&](const char* flag) { return nb::cast<bool>(param.attr(flag)); };
    Parameter parameter{.name = nb::steal(intern(textOf(nb::getattr(param, "name")).c_str()))};
    if (says("has_default")) parameter.defaultValue = param.attr("default");
    if (const nb::object note = param.attr("annotation"); !note.is_none()) parameter.annotation = parseAnnotation(note);
    if (says("do_not_specialize_on_alignment")) parameter.specialization = runtime::Specialization::NoAlignment;
    if (says("do_not_specialize")) parameter.specialization = runtime::Specialization::None;
    if (!says("is_keyword_only")) ++list.positionalCount;
    list.blank[parameter.name] = nb::none();
    list.items.push_back(std::move(parameter));
  }
  return list;
}

/// A kernel's own `_warps_on(architecture)` stands in for the option, and leaves the choice to us by answering None.
int warpsFor(nb::handle self, const Call& call, const runtime::Backend& backend, const ir::Function& function,
             const LaunchOptions& options) {
  if (call[Option::NumWarps] || !nb::hasattr(self, "_warps_on")) return options.numWarps;
  const nb::object wanted = self.attr("_warps_on")(backend.architecture());
  return wanted.is_none() ? gpu::suitableWarps(function) : nb::cast<int>(wanted);
}

class KernelStage final : public Stage {
 public:
  explicit KernelStage(nb::handle self)
      : parameters_(readParameters(self)),
        isExplicit_(nb::cast<bool>(self.attr("_is_explicit"))),
        inspector_(isExplicit_) {}

  const ParameterList& parameters() const override { return parameters_; }

  void prepare(nb::handle self, Call& call, Prepared& prepared) override {
    SignatureKey key;
    ArgumentReader reader(constants_, prepared.launch, key);
    reader.read(call);
    const runtime::Backend& usual = call.target ? *call.target : reader.place(prepared.streams);
    const runtime::Backend& place = isExplicit_ ? runtime::explicitBackend(usual) : usual;
    const runtime::Backend& backend = call.target ? place : inspector_.route(place, call, prepared.launch);
    const LaunchOptions options = readOptions(call, backend);
    options.addTo(key);
    key.add(reinterpret_cast<uintptr_t>(&backend));
    prepared.launch.grid = readGrid(call);

    auto* entry = latest_;
    if (entry == nullptr || entry->first != key.bytes()) {
      const auto known = instances_.find(key.bytes());
      entry = known == instances_.end() ? nullptr : &*known;
    }
    if (entry == nullptr || !isCurrent(*entry->second)) {
      prepared.instance = instantiate(self, call, backend, options, prepared.launch);
      // The instance that this replaces may run Python as it goes, and so launch again.
      const auto replaced = std::exchange(instances_[std::string(key.bytes())], prepared.instance);
      return;
    }
    latest_ = entry;
    prepared.instance = entry->second;
  }

  int traverse(visitproc visit, void* arg) const override {
    Py_VISIT(constants_.ptr());
    for (const Parameter& parameter : parameters_.items) Py_VISIT(parameter.defaultValue.ptr());
    for (const auto& [key, instance] : instances_) {
      for (const Binding& binding : instance->bindings) {
        Py_VISIT(binding.holder.ptr());
        Py_VISIT(binding.value.ptr());
      }
    }
    return 0;
  }

  void forgetInstances() override {
    latest_ = nullptr;
    inspector_ = Inspector(isExplicit_);
    std::exchange(instances_, {});
  }

 private:
  static bool isCurrent(const Instance& instance) {
    return std::all_of(instance.bindings.begin(), instance.bindings.end(), [](const Binding& b) { return b.holds(); });
  }

  std::shared_ptr<Instance> instantiate(nb::handle self, const Call& call, const runtime::Backend& backend,
                                        const LaunchOptions& options, const runtime::Launch& launch) const {
    const Stopwatch watch;
    runtime::Launch unusedLaunch;
    SignatureKey unusedKey;
    Description description;
    ArgumentReader(constants_, unusedLaunch, unusedKey, &description).read(call);
    runtime::Settings settings = currentSettings(options);
    const bool debug = options.debug || nb::bool_(nb::getattr(self, "debug"));
    const frontend::Options frontendOptions = runtime::frontendOptions(backend, options.numWarps, debug, settings);
    Translation translation = translate(self, description.signature, inspector_.adapt(frontendOptions, launch));
    if (nb::cast<bool>(self.attr("_has_repr"))) {
      const nb::object nameFor = nb::module_::import_("tilework.compat.signatures").attr("name_for");
      translation.function.name = nb::cast<std::string>(nameFor(self, call.named()));
    }
    const bool usuallyFuses = runtime::environmentVariable("TRITON_DEFAULT_FP_FUSION") != "0";
    const gpu::Options gpuOptions{.numWarps = warpsFor(self, call, backend, translation.function, options),
                                  .numStages = options.numStages,
                                  .maxRegisters = options.maxRegisters,
                                  .fuseMultiplyAdd = options.fuseMultiplyAdd.value_or(usuallyFuses),
                                  .overrides = options.overrides,
                                  .isCooperative = options.isCooperative,
                                  .isExplicit = isExplicit_};
    auto kernel = std::make_shared<runtime::Kernel>(std::move(translation.function), backend, gpuOptions,
                                                    std::move(settings), description.allowed);
    auto made =
        std::make_shared<Instance>(Instance{std::move(kernel), std::move(translation.bindings), watch.seconds()});
    made->firstCall = self.attr("_summarize")(call.named());
    return made;
  }

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  ParameterList parameters_;
  bool isExplicit_;
  Inspector inspector_;
  nb::dict constants_;
  std::unordered_map<std::string, std::shared_ptr<Instance>, Hash, std::equal_to<>> instances_;
  decltype(instances_)::value_type* latest_ = nullptr;
};

}  // namespace

std::unique_ptr<Stage> makeKernelStage(nb::handle jitFunction) { return std::make_unique<KernelStage>(jitFunction); }

}  // namespace tilework::python
