#include "streams.h"

#include "amd/device.h"
#include "nvidia/driver.h"
#include "runtime/targets.h"

namespace tilework::python {
namespace {

using runtime::kFirstHipDevice;

void orderStreams(int device, void* earlier, void* later) {
  if (device >= kFirstHipDevice) return amd::orderStreams(device - kFirstHipDevice, earlier, later);
  nvidia::orderStreams(nvidia::Device(device), earlier, later);
}

void waitForStream(int device, void* stream) {
  if (device >= kFirstHipDevice) return amd::waitForStream(device - kFirstHipDevice, stream);
  nvidia::waitForStream(nvidia::Device(device), stream);
}

}  // namespace

void OtherStreams::join(int device, std::optional<void*> stream, void* launchStream) {
  if (stream == launchStream) return;
  device_ = device;
  if (stream) known_.push_back(*stream);
  hasUnknown_ |= !stream;
  if (void* const readyOn = stream.value_or(nullptr); readyOn != launchStream) {
    orderStreams(device, readyOn, launchStream);
  }
}

void OtherStreams::makeOthersWait(void* launchStream) const {
  if (hasUnknown_) return waitForStream(device_, launchStream);
  for (void* const stream : known_) orderStreams(device_, launchStream, stream);
}

}  // namespace tilework::python
