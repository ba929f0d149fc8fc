// An AMD GPU, through HIP.
#pragma once

#include <cstdint>
#include <string>

#include "amd/hip_api.h"

namespace tilework::amd {

/// 0 if there is no working runtime.
int deviceCount();
int deviceAttribute(int ordinal, int which);
/// Such as "gfx942", whether or not it is known.
std::string deviceArchitecture(int ordinal);
std::string deviceName(int ordinal);

/// Makes a device the thread's current one for a scope.
class DeviceScope {
 public:
  explicit DeviceScope(int ordinal);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_ = -1;
};

/// For a scope, keeps this thread's calls from being refused because some stream is being captured into a graph.
class OutsideCapture {
 public:
  OutsideCapture() { hip::api().exchangeCaptureMode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { hip::api().exchangeCaptureMode(&mode_); }

 private:
  int mode_ = hip::kCaptureRelaxed;
};

/// Loads for good: a graph may hold the kernel for longer than we can know.
hip::Function loadKernel(int ordinal, const std::string& codeObject, const std::string& entry);

bool isCapturing(int ordinal, hip::Stream stream);
/// In the stream's order. Either side may be on the host, and the bytes have arrived when this returns.
void copyAndWait(int ordinal, uint64_t to, uint64_t from, size_t bytes, hip::Stream stream);
/// Makes the work that `later` is given from now on wait for all that `earlier` has been given. The host does not wait.
void orderStreams(int ordinal, hip::Stream earlier, hip::Stream later);
void waitForStream(int ordinal, hip::Stream stream);

}  // namespace tilework::amd
