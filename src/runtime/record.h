// Compiled code as bytes, for the disk cache. Only the same kind of machine reads them.
#pragma once

#include <string>
#include <string_view>

#include "nvidia/assembler.h"
#include "nvidia/compile.h"

namespace tilework::runtime {

std::string encode(const nvidia::Program& program);
std::string encode(const nvidia::Assembly& assembly);

/// False, leaving the result as it was, if the bytes are too few or too many.
bool decode(std::string_view bytes, nvidia::Program& program);
bool decode(std::string_view bytes, nvidia::Assembly& assembly);

}  // namespace tilework::runtime
