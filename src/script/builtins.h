// Python's own functions and modules, as far as kernel files use them.
#pragma once

#include "script/values.h"

namespace tilework::script {

/// `math`, `itertools` and the like.
std::optional<Object> standardModule(std::string_view name);

/// `specification` is what follows the value in an f-string's braces, such as "!r" or ":.2f".
std::string formatted(const Object& value, std::string_view specification);

}  // namespace tilework::script
