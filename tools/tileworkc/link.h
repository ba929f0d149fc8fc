// Joins generated C with the launcher, through the system's compiler.
#pragma once

#include <string>

namespace tilework::tool {

/// Gives the bytes of a shared library, or of one relocatable object. Throws "link-failed".
std::string link(const std::string& source, bool isShared, const std::string& libraryName);

}  // namespace tilework::tool
