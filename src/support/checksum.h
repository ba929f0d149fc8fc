#pragma once

#include <cstdint>
#include <string_view>

namespace tilework {

/// The same on every run. Detects accidents, not forgery.
uint64_t checksum(std::string_view bytes);

}  // namespace tilework
