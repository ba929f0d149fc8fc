// Finds the memory behind a NumPy array, a PyTorch tensor or any other array, without copying it or linking a library.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "lang/dtype.h"
#include "runtime/launch.h"
#include "support/inline_vector.h"

namespace tilework::python {

namespace nb = nanobind;

/// Devices below 0; the others are GPUs, as runtime::gpuBackend numbers them.
inline constexpr int kHostDevice = -1;
inline constexpr int kAnyDevice = -2;

struct Array {
  runtime::Argument memory;
  lang::DType element;
  int device = kHostDevice;
};

/// False if `object` is no array. Throws "bad-argument" for one that no kernel can take.
bool readArray(nb::handle object, Array& array);

/// An array's extents and then its strides, in elements.
using Geometry = InlineVector<int64_t, 12>;
/// Takes what `readArray` has found. Throws "bad-argument".
Geometry geometryOf(nb::handle object, const Array& array);

/// The stream on which the array's library now queues work for a GPU; nothing if it does not tell.
std::optional<void*> currentStream(nb::handle array, int device);
/// Whether two arrays are sure to be of one library.
bool sharesStreams(nb::handle array, nb::handle other);

/// Whether the type of `object`, or a base of it, has this name. Libraries that are not imported can be asked about.
bool isInstanceNamed(nb::handle object, std::string_view typeName);

}  // namespace tilework::python
