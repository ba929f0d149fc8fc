// What every libFuzzer target holds its reader to.
#pragma once

#include <cstdint>
#include <string_view>

#include "support/error.h"

namespace tilework {

/// Whether the reader took the input. It may refuse with an Error, but not with one that blames Tilework.
template <typename Read>
bool accepts(Read read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal && error.code() != "invalid-ir") throw;
    return false;
  }
}

/// Each target defines this.
void readInput(std::string_view bytes);

}  // namespace tilework

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is a program of one file.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tilework::readInput({reinterpret_cast<const char*>(data), size});
  return 0;
}
