#include "aot/launcher.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <set>

#include "ir/parser.h"
#include "runtime/cpu_executable.h"
#include "runtime/cuda_executable.h"
#include "runtime/launch_plan.h"
#include "runtime/record.h"
#include "support/error.h"

namespace tilework::aot {

using runtime::Extent;

void describeArguments(const ir::Function& function, const std::vector<Package::Promise>& promises,
                       const PassedArgument* arguments, runtime::Launch& launch) {
  for (size_t i = 0; i < promises.size(); ++i) {
    const Package::Promise& promise = promises[i];
    const ir::Scalar type = function.element(function.body().args[i]);
    const bool isPointer = type == ir::Scalar::Ptr;
    const std::string& name = function.parameters[i].name;
    const auto [passed, count] = arguments[i];
    runtime::Argument argument{.bits = ir::truncateTo(type, passed)};
    if ((argument.bits & (promise.divisor - 1)) != 0) {
      userError(isPointer ? "misaligned-pointer" : "bad-argument",
                "{} was compiled for '{}' {} a multiple of {}, which it is not", function.name, name,
                isPointer ? "having an address that is" : "being", promise.divisor);
    }
    if (promise.isOne && argument.bits != 1)
      userError("bad-argument", "{} was compiled for '{}' being 1, which it is not", function.name, name);
    if (isPointer) {
      argument.elementBytes = ir::bytesOf(promise.element);
      argument.extent = count != kUnknownCount ? Extent::Storage : promise.isApart ? Extent::Apart : Extent::Unknown;
    }
    if (argument.extent == Extent::Storage) {
      if (count < 0 || count > (passed != 0 ? INT64_MAX / 8 : 0)) {
        userError("bad-argument", "by its signature, '{}' of {} has {} elements{}", name, function.name, count,
                  passed != 0 ? "" : ", and it is NULL");
      }
      argument.begin = argument.bits;
      argument.end = argument.bits + count * argument.elementBytes;
    }
    launch.arguments.push_back(argument);
  }
}

Launcher::Launcher(Package package)
    : package_(std::move(package)),
      function_(ir::parse(package_.function)),
      finder_(function_, analysis::usageOf(function_)) {}

const Package::Variant* Launcher::launch(int device, void* stream, const int64_t* grid,
                                         const PassedArgument* arguments) {
  if (static_cast<uint64_t>(grid[0] | grid[1] | grid[2]) > INT_MAX) {
    userError("bad-grid", "a grid's extents are from 0 to 2^31 - 1, not ({}, {}, {})", grid[0], grid[1], grid[2]);
  }
  const Device& place = deviceAt(device);
  runtime::Launch launch;
  launch.grid = {static_cast<int>(grid[0]), static_cast<int>(grid[1]), static_cast<int>(grid[2])};
  launch.stream = stream;
  describeArguments(function_, package_.promises, arguments, launch);
  const runtime::FactKey facts = finder_.find(launch);
  if (launch.isEmpty()) return nullptr;
  for (const Package::Variant& variant : package_.variants) {
    if (variant.target == place.target && follows(variant.facts, facts) && loaded(place, variant).launch(launch))
      return &variant;
  }
  internalError("no variant of {} takes these arguments", function_.name);
}

const Launcher::Device& Launcher::deviceAt(int ordinal) {
  const auto matches = [&](const Device& device) { return device.ordinal == ordinal; };
  if (const Device* device = devices_.find(matches)) return *device;
  const std::lock_guard lock(loading_);
  if (const Device* device = devices_.find(matches)) return *device;
  if (ordinal < kHost) userError("unknown-target", "a device is -1 for the host, or a GPU's number, not {}", ordinal);
  return devices_.add(ordinal == kHost ? describeHost() : describeGpu(ordinal));
}

bool Launcher::holds(std::string_view target) const {
  return std::ranges::any_of(package_.variants,
                             [&](const Package::Variant& variant) { return variant.target == target; });
}

void Launcher::lacks(const std::string& target) const {
  std::set<std::string> targets;
  for (const Package::Variant& variant : package_.variants) targets.insert(variant.target);
  fail(ErrorKind::Environment, "missing-target", "{} was not compiled for {}, only for {}", function_.name, target,
       join(targets, ", "));
}

Launcher::Device Launcher::describeHost() const {
  const char* wanted = std::getenv("TILEWORK_CPU_ISA");
  const cpu::Isa& best = cpu::chooseIsa(wanted != nullptr ? wanted : "");
  const auto load = [](const Package::Variant& variant) {
    return std::make_unique<runtime::CpuExecutable>(decodeCpuProgram(variant.program));
  };
  for (const cpu::Isa* isa : std::span(std::ranges::find(cpu::kInstructionSets, &best), cpu::kInstructionSets.end())) {
    if (holds(isa->name)) return {kHost, std::string(isa->name), load};
  }
  lacks(strf("a CPU with {}", best.name));
}

Launcher::Device Launcher::describeGpu(int ordinal) const {
  const auto isGpu = [](const Package::Variant& variant) { return !variant.assembly.empty(); };
  if (std::ranges::none_of(package_.variants, isGpu)) lacks("any GPU");
  const auto gpu = std::make_shared<const nvidia::Device>(ordinal);
  const std::string target(nvidia::architectureNamed(gpu->architecture()).name);
  if (!holds(target)) lacks(target);
  const auto load = [this, gpu](const Package::Variant& variant) {
    nvidia::Program program;
    nvidia::Assembly assembly;
    TW_CHECK(runtime::decode(variant.program, program) && runtime::decode(variant.assembly, assembly));
    return runtime::makeCudaExecutable(*gpu, std::move(program), runtime::parameterTypes(function_),
                                       std::move(assembly), package_.isCooperative);
  };
  return {ordinal, target, load};
}

const runtime::Executable& Launcher::loaded(const Device& device, const Package::Variant& variant) {
  const auto matches = [&](const Loaded& known) { return known.device == &device && known.variant == &variant; };
  if (const Loaded* known = loaded_.find(matches)) return *known->executable;
  const std::lock_guard lock(loading_);
  if (const Loaded* known = loaded_.find(matches)) return *known->executable;
  return *loaded_.add({&device, &variant, device.load(variant)}).executable;
}

}  // namespace tilework::aot
