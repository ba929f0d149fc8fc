// Refuses a format whose result would be too large, before Python spends time and memory on it.
#pragma once

#include <string_view>

namespace tilework::frontend {

/// For what follows the value in an f-string's field.
void checkFieldFormat(std::string_view format);
/// For the string on the left of `%`.
void checkPercentFormat(std::string_view pattern);

}  // namespace tilework::frontend
