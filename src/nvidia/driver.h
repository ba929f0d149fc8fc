// Loads and starts kernels on an NVIDIA GPU.
#pragma once

#include <mutex>
#include <string>

#include "nvidia/assembler.h"
#include "nvidia/compile.h"
#include "nvidia/driver_api.h"
#include "support/tensor_map.h"

namespace tilework::nvidia {

class Device {
 public:
  explicit Device(int ordinal);

  int handle() const { return handle_; }
  int attribute(int which) const;
  /// Such as 90.
  int capability() const { return 10 * attribute(cuda::kCapabilityMajor) + attribute(cuda::kCapabilityMinor); }

  /// Such as "sm_80", or "sm_90a" for Hopper, whose own instructions are used.
  std::string architecture() const { return "sm_" + std::to_string(capability()) + (capability() == 90 ? "a" : ""); }

 private:
  friend class ContextScope;
  cuda::Context primaryContext() const;

  int handle_ = 0;
  mutable std::mutex mutex_;
  mutable cuda::Context primary_ = nullptr;
};

/// Keeps the thread's context if it is on the device, and otherwise enters the device's primary one for a scope.
class ContextScope {
 public:
  explicit ContextScope(const Device& device);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  cuda::Context context() const { return context_; }

 private:
  cuda::Context context_ = nullptr;
  bool entered_ = false;
};

/// For a scope, keeps this thread's calls from being refused because some stream is being captured into a graph.
class OutsideCapture {
 public:
  OutsideCapture() { cuda::api().exchangeCaptureMode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { cuda::api().exchangeCaptureMode(&mode_); }

 private:
  int mode_ = cuda::kCaptureRelaxed;
};

struct LoadedKernel {
  cuda::Function function = nullptr;
  int residentBlocks = 0;  ///< On the whole device.
  bool startsEarly = false;
};

/// Loads into the current context, for good: a graph may hold the kernel for longer than we can know. If there is no
/// cubin, or the driver is too old for it, the driver assembles the PTX and `assembly` says so afterwards.
LoadedKernel loadKernel(const Device& device, const Program& program, Assembly& assembly);

/// Makes the work that `later` is given from now on wait for all that `earlier` has been given. The host does not wait.
void orderStreams(const Device& device, cuda::Stream earlier, cuda::Stream later);
void waitForStream(const Device& device, cuda::Stream stream);

/// False if the hardware cannot describe such a tensor.
bool encodeTensorMap(const TensorMapFields& fields, EncodedTensorMap& map);

}  // namespace tilework::nvidia
