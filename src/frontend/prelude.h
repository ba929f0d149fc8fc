// The part of the language that is written in the language. Each function is parsed when a kernel first names it.
#pragma once

#include <optional>
#include <string_view>

#include "frontend/object.h"

namespace tilework::frontend {

std::optional<Object> preludeFunction(std::string_view name);
/// What a name that is not local means inside the prelude.
std::optional<Object> preludeGlobal(std::string_view name);

}  // namespace tilework::frontend
