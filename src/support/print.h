// What a kernel's `print` op does on the host.
#pragma once

#include <cstdint>
#include <string>

namespace tilework {

/// Writes one piece of text to standard output. Each conversion in the printf format takes the next of `bits`, as a
/// double if it is one for floats, and otherwise as a 64-bit integer.
void printFormatted(const std::string& format, const uint64_t* bits);

}  // namespace tilework
