// The back ends that exist, and the choice among them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/backend.h"

namespace tilework::runtime {

/// The targets that run on host memory; the first is the default.
std::vector<std::string> hostTargetNames();
/// Throws "unknown-target".
const Backend& hostBackendNamed(const std::string& name);

/// Where kernels on host memory run: as last selected, or else as TILEWORK_TARGET says.
const Backend& hostBackend();
/// Holds for the whole process.
void selectHostBackend(const Backend& backend);

/// Where a kernel that schedules itself runs in place of `usual`: an NVIDIA GPU or its simulator. Throws
/// "unsupported-gpu" for memory on another kind of GPU.
const Backend& explicitBackend(const Backend& usual);

/// 0 if there is no working driver.
int cudaDeviceCount();
const Backend& cudaBackend(int ordinal);

/// A device's number is its CUDA ordinal, or this plus its HIP ordinal.
inline constexpr int kFirstHipDevice = 256;
const Backend& gpuBackend(int device);
/// Such as "cuda:0" or "hip:1".
std::string nameOfGpu(int device);

std::unique_ptr<Backend> makeCpuBackend();
std::unique_ptr<Backend> makeInterpreterBackend();
std::unique_ptr<Backend> makeSimulatorBackend(std::string architecture);
std::unique_ptr<Backend> makeAmdSimulatorBackend(std::string architecture);
std::unique_ptr<Backend> makeCudaBackend(int ordinal);
std::unique_ptr<Backend> makeHipBackend(int ordinal);

}  // namespace tilework::runtime
