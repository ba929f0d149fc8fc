#include "amd/device.h"

#include "support/error.h"

namespace tilework::amd {
namespace {

using hip::api;
using hip::check;

hip::Properties propertiesOf(int ordinal) {
  hip::Properties properties{};
  check(api().deviceProperties(&properties, ordinal), "describe the device");
  properties.name.back() = properties.architecture.back() = '\0';
  return properties;
}

}  // namespace

int deviceCount() {
  try {
    int count = 0;
    return hip::succeeded(api().deviceCount(&count)) ? count : 0;
  } catch (const Error&) {
    return 0;
  }
}

int deviceAttribute(int ordinal, int which) {
  int value = 0;
  check(api().deviceAttribute(&value, which, ordinal), "describe the device");
  return value;
}

std::string deviceArchitecture(int ordinal) {
  const std::string withFeatures = propertiesOf(ordinal).architecture.data();
  return withFeatures.substr(0, withFeatures.find(':'));
}

std::string deviceName(int ordinal) { return propertiesOf(ordinal).name.data(); }

DeviceScope::DeviceScope(int ordinal) {
  int current = 0;
  check(api().currentDevice(&current), "tell the current device");
  if (current == ordinal) return;
  check(api().selectDevice(ordinal), "select the device");
  previous_ = current;
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) api().selectDevice(previous_);
}

hip::Function loadKernel(int ordinal, const std::string& codeObject, const std::string& entry) {
  const DeviceScope scope(ordinal);
  const OutsideCapture outsideCapture;
  hip::Module module = nullptr;
  check(api().loadModule(&module, codeObject.data()), "load a kernel");
  hip::Function function = nullptr;
  check(api().moduleFunction(&function, module, entry.c_str()), "find a kernel in its module");
  return function;
}

bool isCapturing(int ordinal, hip::Stream stream) {
  const DeviceScope scope(ordinal);
  int status = hip::kNotCapturing;
  check(api().captureStatus(stream, &status), "describe the stream");
  return status != hip::kNotCapturing;
}

void copyAndWait(int ordinal, uint64_t to, uint64_t from, size_t bytes, hip::Stream stream) {
  const DeviceScope scope(ordinal);
  check(api().copy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes, hip::kCopyByAddress, stream),
        "copy an argument");
  check(api().waitForStream(stream), "copy an argument");
}

void orderStreams(int ordinal, hip::Stream earlier, hip::Stream later) {
  const DeviceScope scope(ordinal);
  hip::Event event = nullptr;
  check(api().createEvent(&event, hip::kEventWithoutTiming), "create an event");
  hip::Result result = api().recordEvent(event, earlier);
  if (result == hip::kSuccess) result = api().makeStreamWait(later, event, 0);
  api().destroyEvent(event);
  check(result, "make one stream wait for another");
}

void waitForStream(int ordinal, hip::Stream stream) {
  const DeviceScope scope(ordinal);
  check(api().waitForStream(stream), "finish a launch");
}

}  // namespace tilework::amd
