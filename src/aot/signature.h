// The text that says which types and constants a kernel is compiled for. docs/cpp.md gives its grammar.
#pragma once

#include <map>

#include "aot/package.h"
#include "api/kernel.h"

namespace tilework::aot {

/// One of the IR function's parameters, and of the C function's.
struct Leaf {
  std::string name;
  lang::DType type;
  Package::Promise promise;
  std::string count;  ///< For a pointer, an expression for how many elements it has; or empty.
};

struct Signature {
  ir::Function translate(const runtime::Backend& backend) const;

  const api::Source* source = nullptr;
  frontend::Signature arguments;
  std::vector<Leaf> leaves;
  std::map<std::string, frontend::Object, std::less<>> constants;
  gpu::Options options;
  bool debug = false;
};

/// Constants that the text leaves out come from the kernel's first config, and then from its defaults.
/// Throws "bad-signature", and what a launch with such arguments would.
Signature parseSignature(const api::Kernel& kernel, std::string_view text);

/// Splits at the commas that are outside brackets and quotes, and trims the parts.
std::vector<std::string> splitAtCommas(std::string_view text);

/// Throws "bad-signature" unless the text is one Python expression. `what` stands for its path in errors.
std::shared_ptr<const script::File> parseExpression(const std::string& text, const char* what);

}  // namespace tilework::aot
