#include "streams.h"

#include "nvidia/driver.h"

namespace tilework::python {

void OtherStreams::join(int device, std::optional<void*> stream, void* launchStream) {
  if (stream == launchStream) return;
  device_ = device;
  if (stream) known_.push_back(*stream);
  hasUnknown_ |= !stream;
  if (void* const readyOn = stream.value_or(nullptr); readyOn != launchStream) {
    nvidia::orderStreams(nvidia::Device(device), readyOn, launchStream);
  }
}

void OtherStreams::makeOthersWait(void* launchStream) const {
  const nvidia::Device device(device_);
  if (hasUnknown_) return nvidia::waitForStream(device, launchStream);
  for (void* const stream : known_) nvidia::orderStreams(device, launchStream, stream);
}

}  // namespace tilework::python
