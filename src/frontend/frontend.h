// Translates a kernel's Python source to tile IR, for one signature.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "lang/dtype.h"

namespace tilework::frontend {

class Definition;
class Host;
class Object;

/// What the compiler knows of one argument of a kernel.
struct Argument {
  enum class Kind : uint8_t { Value, Descriptor, Constant, Tuple, Array };

  Kind kind = Kind::Value;
  lang::DType dtype;         ///< Of a value, or of a descriptor's or an array's elements.
  ir::Shape blockShape;      ///< Of a descriptor.
  bool padsWithNan = false;  ///< Of a descriptor.
  /// Of a constant. A descriptor may have an aggregate here, whose first three fields get its base, shape and strides.
  std::shared_ptr<const Object> object;
  std::vector<Argument> items;      ///< Of a tuple, or the extents and then the strides of an array.
  std::vector<std::string> fields;  ///< Of a named tuple.

  /// A run-time scalar or pointer.
  static Argument value(lang::DType dtype) { return {.dtype = dtype}; }
  static Argument descriptor(lang::DType element, ir::Shape blockShape, bool padsWithNan = false) {
    return {
        .kind = Kind::Descriptor, .dtype = element, .blockShape = std::move(blockShape), .padsWithNan = padsWithNan};
  }
  /// An array that knows its shape. A kernel gets it as the named tuple (base, shape, strides), counted in elements.
  static Argument array(lang::DType element, std::vector<Argument> extentsAndStrides) {
    return {.kind = Kind::Array, .dtype = element, .items = std::move(extentsAndStrides)};
  }
  /// Anything known at compile time; see frontend/object.h.
  static Argument constant(Object object);
  static Argument tuple(std::vector<Argument> items, std::vector<std::string> fields = {}) {
    return {.kind = Kind::Tuple, .items = std::move(items), .fields = std::move(fields)};
  }
};

/// One entry for each of the kernel's Python parameters, in order.
using Signature = std::vector<Argument>;

struct Options {
  /// Keeps `assert` and `device_assert`, which are dropped otherwise.
  bool debug = false;
  /// For a `dot` of fp32 tiles that names no precision.
  ir::DotPrecision dotPrecision = ir::DotPrecision::Tf32;
  /// An NVIDIA GPU's compute capability, such as 90, and 0 for any other target.
  int gpuCapability = 0;
  /// Such as "gfx942", and empty for any other target.
  std::string amdArchitecture;
  int numWarps = 4;
  /// Leaves the marks of lang/marks.h on assumptions and on loads with no `other`.
  bool marksForChecker = false;
  /// Makes `print` and `breakpoint` probes, which hand their values to Python.
  bool hasProbes = false;
  /// From CUDA C++ to PTX.
  std::function<std::string(const std::string& source)> compileCuda;
};

/// Gives the builder's function a parameter for each of the argument's run-time leaves.
Object addArgument(ir::Builder& b, const std::string& name, const Argument& argument);

/// The function's parameters are the signature's run-time leaves, in order. A descriptor of rank n gives a pointer,
/// n i32 extents and n i64 strides, counted in elements. A bool is an i1.
/// A mistake in the kernel is thrown as an Error with its place.
ir::Function translate(const std::shared_ptr<const Definition>& kernel, const Signature& signature, Host& host,
                       const Options& options = {});

}  // namespace tilework::frontend
