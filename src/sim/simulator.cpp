#include "sim/simulator.h"

#include <algorithm>
#include <cstring>

#include "ptx/parser.h"
#include "sim/decoder.h"
#include "sim/scheduler.h"
#include "support/error.h"

namespace tilework::sim {
namespace {

constexpr int kMaxBlocksPerMultiprocessor = 32;
constexpr int kMaxWarpsPerMultiprocessor = 64;
constexpr int kSharedBytesPerMultiprocessor = 228 * 1024;
constexpr std::array<uint32_t, 3> kMaxGrid{INT32_MAX, 65535, 65535};

std::vector<std::byte> initialBytes(const ptx::Variable& variable) {
  std::vector<std::byte> bytes(variable.bytes());
  for (size_t index = 0; index < variable.initializer.size(); ++index) {
    std::memcpy(&bytes[index * variable.elementBytes], &variable.initializer[index],
                std::min(variable.elementBytes, 8));
  }
  return bytes;
}

const Kernel& kernelNamed(const Program& program, std::string_view entry) {
  const auto found = program.kernels.find(entry);
  if (found == program.kernels.end()) userError("sim-invalid-launch", "the module has no kernel named '{}'", entry);
  return found->second;
}

int sharedBytesOf(const Kernel& kernel, const Launch& launch) {
  return static_cast<int>(kernel.dynamicSharedStart - kSharedStart) + launch.dynamicSharedBytes;
}

void checkLaunch(const Kernel& kernel, const Launch& launch) {
  const char* code = "sim-invalid-launch";
  for (size_t axis = 0; axis < kMaxGrid.size(); ++axis) {
    if (launch.grid[axis] == 0 || launch.grid[axis] > kMaxGrid[axis]) {
      userError(code, "axis {} of the grid is {}; it must be from 1 to {}", axis, launch.grid[axis], kMaxGrid[axis]);
    }
  }
  if (launch.dynamicSharedBytes < 0 || launch.dynamicSharedBytes > kMaxSharedBytesPerBlock ||
      residentBlocksPerMultiprocessor(launch.threads, sharedBytesOf(kernel, launch)) == 0) {
    userError(code, "a block of {} threads and {} bytes of dynamic shared memory does not fit a multiprocessor",
              launch.threads, launch.dynamicSharedBytes);
  }
  const auto threads = static_cast<uint64_t>(launch.threads);
  if (const uint64_t required = kernel.directive("reqntid"); required != 0 && threads != required) {
    userError(code, "the kernel requires {} threads, not {}", required, threads);
  }
  if (const uint64_t most = kernel.directive("maxntid"); most != 0 && threads > most) {
    userError(code, "the kernel allows at most {} threads, not {}", most, threads);
  }
}

void checkClusters(const Kernel& kernel, const Launch& launch) {
  if (kernel.clusterSize == 1) return;
  if (kernel.source->directives.at("reqnctapercluster").front() != kernel.clusterSize) {
    fail(ErrorKind::Limit, "sim-unsupported", "the simulator models only clusters that lie along axis 0");
  }
  if (kernel.clusterSize > kMaxBlocksPerCluster) {
    userError("sim-invalid-launch", "a cluster has at most {} blocks, not {}", kMaxBlocksPerCluster,
              kernel.clusterSize);
  }
  if (launch.grid[0] % kernel.clusterSize != 0) {
    userError("sim-invalid-launch", "axis 0 of the grid is {}, which is no multiple of the cluster's {} blocks",
              launch.grid[0], kernel.clusterSize);
  }
}

std::vector<std::byte> packParameters(const Kernel& kernel, const Launch& launch) {
  std::vector<std::byte> bytes;
  for (size_t index = 0; index < kernel.parameters.size(); ++index) {
    const auto [offset, size] = kernel.parameters[index];
    bytes.resize(offset + size);
    std::memcpy(bytes.data() + offset, launch.parameters[index], size);
  }
  return bytes;
}

}  // namespace

int residentBlocksPerMultiprocessor(int threads, int sharedBytes) {
  if (threads < 1 || threads > kMaxThreadsPerBlock || sharedBytes < 0 || sharedBytes > kMaxSharedBytesPerBlock)
    return 0;
  return std::min({kMaxBlocksPerMultiprocessor, kMaxWarpsPerMultiprocessor / ((threads + kWarpSize - 1) / kWarpSize),
                   kSharedBytesPerMultiprocessor / (sharedBytes + static_cast<int>(kSharedStart))});
}

Module::Module(std::string_view ptx) {
  auto program = std::make_shared<Program>(Program{ptx::parse(ptx)});
  for (const ptx::Variable& variable : program->syntax.variables) {
    if (variable.space != "shared") program->globals[variable.name] = initialBytes(variable);
  }
  for (const ptx::Function& function : program->syntax.functions) {
    if (function.isEntry) program->kernels[function.name] = decodeKernel(*program, function);
  }
  program_ = std::move(program);
}

std::vector<size_t> Module::parameterSizes(std::string_view entry) const {
  std::vector<size_t> sizes;
  for (const Kernel::Parameter& parameter : kernelNamed(*program_, entry).parameters) sizes.push_back(parameter.bytes);
  return sizes;
}

void Module::launch(std::string_view entry, const Launch& launch) const {
  const Kernel& kernel = kernelNamed(*program_, entry);
  checkLaunch(kernel, launch);
  checkClusters(kernel, launch);
  Grid grid{*program_, kernel, launch, packParameters(kernel, launch)};
  if (launch.memory) {
    grid.ranges = *launch.memory;
    for (const auto& [name, bytes] : program_->globals) {
      grid.ranges.push_back({std::string(name), bytes.data(), bytes.size(), false});
    }
  }
  const int resident =
      kMultiprocessors * residentBlocksPerMultiprocessor(launch.threads, sharedBytesOf(kernel, launch));
  runGrid(grid, launch.isCooperative ? INT32_MAX : resident);
}

}  // namespace tilework::sim
