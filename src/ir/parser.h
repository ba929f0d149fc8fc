// Reads the text that ir::print writes.
#pragma once

#include <string>
#include <string_view>

#include "ir/function.h"

namespace tilework::ir {

/// Throws "ir-syntax", located in `text` under the name `path`. Does not verify. An op without a printed location
/// gets none, unless `locateInText` gives it its place in `text`.
Function parse(std::string_view text, const std::string& path = "<ir>", bool locateInText = false);

}  // namespace tilework::ir
