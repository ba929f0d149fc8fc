#include "api/instances.h"

#include <climits>

#include "api/errors.h"
#include "runtime/translation.h"
#include "support/addresses.h"

namespace tilework::api {
namespace {

using frontend::Object;

template <typename T>
void readOption(const Call& call, Option option, const char* name, T& result) {
  const tw_argument* given = call.option(option);
  if (given == nullptr) return;
  const Object value = given->kind == TW_SCALAR || given->kind == TW_NONE || given->kind == kObject
                           ? constantOf(*given)
                           : Object(std::string());
  const auto* number = value.as<lang::Literal>();
  if (value.is<frontend::None>()) return;
  if (number == nullptr || number->kind == lang::NumberKind::Float || !number->fits(lang::DType::Int32)) {
    userError("bad-option", "{} must be a small integer, not {}", name, describe(*given));
  }
  result = static_cast<T>(number->integer);
}

runtime::Grid gridOf(const Call& call, const tw_launch& request) {
  std::array<int64_t, 3> extents{request.grid[0], request.grid[1], request.grid[2]};
  if (request.grid_function != nullptr) {
    const tw_call view{call};
    extents = {1, 1, 1};
    rethrow(request.grid_function(request.user, &view, extents.data()));
  }
  if (static_cast<uint64_t>(extents[0] | extents[1] | extents[2]) > INT_MAX) {
    userError("bad-grid", "a grid's extents are from 0 to 2^31 - 1, not ({})", join(extents, ", "));
  }
  return {static_cast<int>(extents[0]), static_cast<int>(extents[1]), static_cast<int>(extents[2])};
}

/// A pointer does not say where it lives, and asking costs too much for every launch. Programs that get it wrong mostly
/// do so from their first.
void checkReach(const runtime::Kernel& kernel, const runtime::Launch& launch) {
  const runtime::Backend& backend = kernel.backend();
  const bool isGpu = backend.name().starts_with("cuda");
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const analysis::ParameterUsage& use = kernel.usage().parameters[i];
    const runtime::Argument& argument = launch.arguments[i];
    const bool isEmpty = argument.bits == 0 || (argument.hasBounds() && argument.begin == argument.end);
    if (isEmpty || !(use.read || use.written) ||
        kernel.function().element(kernel.function().body().args[i]) != ir::Scalar::Ptr)
      continue;
    if (isGpu ? backend.reachesHostAddress(argument.bits) : isReadable(argument.bits)) continue;
    userError("mixed-devices", "'{}' is not in memory that {} can reach{}", kernel.function().parameters[i].name,
              isGpu ? backend.name() : "the host", isGpu ? "" : "; if it is on a GPU, launch on \"cuda:0\"");
  }
}

}  // namespace

gpu::Options optionsOf(const Call& call) {
  gpu::Options options;
  readOption(call, Option::NumWarps, "num_warps", options.numWarps);
  readOption(call, Option::NumStages, "num_stages", options.numStages);
  readOption(call, Option::MaxRegisters, "maxnreg", options.maxRegisters);
  readOption(call, Option::FuseMultiplyAdd, "enable_fp_fusion", options.fuseMultiplyAdd);
  readOption(call, Option::Cooperative, "launch_cooperative_grid", options.isCooperative);
  if (const tw_argument* schedule = call.option(Option::Schedule))
    options.overrides = gpu::Overrides::parse(toString(constantOf(*schedule)));
  return options;
}

bool asksForDebug(const Call& call) {
  bool debug = false;
  readOption(call, Option::Debug, "debug", debug);
  return debug;
}

void Instances::prepare(const Call& call, const tw_launch& request, Prepared& prepared) {
  Key key;
  ArgumentReader reader(prepared.launch, key);
  reader.read(call);
  const runtime::Backend& backend = reader.place(request);
  key.add(reinterpret_cast<uintptr_t>(&backend));
  for (size_t index = 0; index < kOptionCount; ++index) {
    const tw_argument* option = call.option(static_cast<Option>(index));
    if (option == nullptr) continue;
    key.add(index);
    addConstant(key, isArray(*option) ? Object(describe(*option)) : constantOf(*option));
  }
  prepared.launch.grid = gridOf(call, request);
  prepared.launch.stream = request.stream;

  const Instance* instance = table_.find(key);
  if (instance == nullptr) instance = &instantiate(key, call, backend);
  prepared.kernel = &instance->kernel;
  if (instance->isChecked->load(std::memory_order_relaxed) || prepared.isWarmup || prepared.launch.isEmpty()) return;
  checkReach(*instance->kernel, prepared.launch);
  *instance->isChecked = true;
}

// The lock is not held meanwhile, since a C++ kernel's body may launch other kernels. Two threads may then both
// translate, which is quick, but they compile once.
const Instances::Instance& Instances::instantiate(const Key& key, const Call& call, const runtime::Backend& backend) {
  runtime::Launch unusedLaunch;
  Key unusedKey;
  Description description;
  ArgumentReader(unusedLaunch, unusedKey, &description).read(call);
  const gpu::Options options = optionsOf(call);
  const runtime::Settings settings = runtime::Settings::fromEnvironment();
  ir::Function function = call.source.translate(
      description.signature, runtime::frontendOptions(backend, options.numWarps, asksForDebug(call), settings));
  auto kernel = std::make_shared<runtime::Kernel>(std::move(function), backend, options, settings, description.allowed);
  const std::lock_guard lock(adding_);
  const Instance* known = table_.find(key);
  return known != nullptr
             ? *known
             : table_.add(key, {.kernel = std::move(kernel), .signature = std::move(description.signature)});
}

}  // namespace tilework::api
