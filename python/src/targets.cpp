#include "runtime/targets.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "amd/device.h"
#include "bindings.h"
#include "nvidia/architectures.h"
#include "nvidia/driver.h"

namespace tilework::python {

void bindTargets(nb::module_& module) {
  module.def("host_targets", runtime::hostTargetNames);
  module.def("host_target", [] { return runtime::hostBackend().name(); });
  module.def("select_host_target",
             [](const std::string& name) { runtime::selectHostBackend(runtime::hostBackendNamed(name)); });
  module.def("nvidia_target",
             [](const std::string& chip) { return std::string(nvidia::architectureNamed(chip).name); });
  module.def("cuda_device_count", runtime::cudaDeviceCount);
  module.def("cuda_attribute", [](int device, int which) { return nvidia::Device(device).attribute(which); });
  module.def("hip_device_count", amd::deviceCount);
  module.def("hip_architecture", amd::deviceArchitecture);
  module.def("hip_attribute", amd::deviceAttribute);
}

}  // namespace tilework::python
