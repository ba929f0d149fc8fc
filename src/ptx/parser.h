// Reads PTX text.
#pragma once

#include <string_view>

#include "ptx/syntax.h"

namespace tilework::ptx {

/// Malformed text is an Error with the code "ptx-syntax". Debug sections are skipped.
Module parse(std::string_view text);

}  // namespace tilework::ptx
