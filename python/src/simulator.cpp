// Runs any PTX on the simulator, so that its tests can use another compiler's. Launches of kernels do not come here.
#include "sim/simulator.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.h"
#include "support/error.h"

namespace tilework::python {
namespace {

using Range = std::tuple<std::string, uintptr_t, size_t>;

void simulate(const std::string& ptx, const std::string& entry, std::array<uint32_t, 3> grid, int threads,
              int sharedBytes, const std::vector<nb::bytes>& parameters, const std::vector<Range>& memory) {
  const sim::Module module(ptx);
  std::vector<void*> values;
  std::vector<size_t> sizes;
  for (const nb::bytes& parameter : parameters) {
    values.push_back(const_cast<void*>(parameter.data()));
    sizes.push_back(parameter.size());
  }
  if (const std::vector<size_t> wanted = module.parameterSizes(entry); wanted != sizes) {
    userError("sim-invalid-launch", "the kernel takes parameters of ({}) bytes, not ({})", join(wanted, ", "),
              join(sizes, ", "));
  }
  sim::Launch launch{grid, threads, sharedBytes, values.data(), std::vector<sim::MemoryRange>()};
  for (const auto& [name, address, bytes] : memory) {
    launch.memory->push_back({name, reinterpret_cast<const void*>(address), bytes});
  }
  const nb::gil_scoped_release unlocked;
  module.launch(entry, launch);
}

/// Takes the extent, the stride in bytes and the box's side of each dimension, innermost first.
nb::bytes simulatedTensorMap(uint64_t address, int elementBytes, int swizzleBytes,
                             const std::vector<std::array<uint64_t, 3>>& dimensions) {
  TensorMapFields fields{address, elementBytes, static_cast<int>(dimensions.size()), swizzleBytes};
  for (int axis = 0; axis < std::min(fields.rank, kMaxTensorMapRank); ++axis) {
    fields.extents[axis] = dimensions[axis][0];
    fields.strides[axis] = dimensions[axis][1];
    fields.box[axis] = static_cast<uint32_t>(dimensions[axis][2]);
  }
  const EncodedTensorMap encoded = sim::encodeTensorMap(fields);
  return nb::bytes(encoded.bytes.data(), encoded.bytes.size());
}

}  // namespace

void bindSimulator(nb::module_& module) {
  module.def("simulate", simulate);
  module.def("simulated_tensor_map", simulatedTensorMap);
}

}  // namespace tilework::python
