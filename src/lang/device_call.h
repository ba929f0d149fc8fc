// Calls a CUDA C++ function on each element, by making inline PTX of it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "lang/reduce.h"

namespace tilework::lang {

/// From CUDA C++ to PTX.
using CudaCompiler = std::function<std::string(const std::string& source)>;

struct DeviceFunction {
  std::string source;
  std::string name;  ///< As C++ spells it in a call, so with any namespace and template arguments.
  std::optional<DType> result;
};

/// Without a result type, the tile means nothing.
Tile callDevice(ir::Builder& b, const DeviceFunction& function, const Tiles& arguments, const CudaCompiler& compile,
                bool isForGpu);

}  // namespace tilework::lang
