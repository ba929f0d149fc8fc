// The C function through which a program calls a packed kernel, and its declaration.
#pragma once

#include "aot/packer.h"

namespace tilework::aot {

struct Function {
  struct Version {
    Signature signature;
    Packages packages;
  };

  std::string name;
  std::string grid;  ///< One to three expressions. If it is empty, the function takes the grid.
  /// Signatures with the same run-time parameters. The first whose promises hold is used.
  std::vector<Version> versions;
};

/// Throws "bad-signature" for what these cannot be made from, without needing the packages.
void checkFunctions(const std::vector<Function>& functions);

std::string headerOf(const std::vector<Function>& functions);
/// Whether the text is a result of headerOf.
bool isOurHeader(std::string_view text);
/// `entry` is the name of the launcher's function.
std::string sourceOf(const std::vector<Function>& functions, std::string_view entry);

}  // namespace tilework::aot
