// The packages `triton` and `tilework`, as a kernel file sees them.
#pragma once

#include "script/values.h"

namespace tilework::script {

/// For "triton" and "tilework". Their modules are its attributes.
Object languagePackage();

/// Those that the front end does not answer itself.
std::optional<Object> dtypeAttribute(lang::DType dtype, std::string_view name);

}  // namespace tilework::script
