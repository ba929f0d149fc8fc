#pragma once

#include <cstdint>

namespace tilework {

/// Whether this process can read the byte, found out without touching it. True if the system will not say.
bool isReadable(uint64_t address);

}  // namespace tilework
