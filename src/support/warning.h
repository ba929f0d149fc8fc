// For what a user should know although nothing failed.
#pragma once

#include <string>

namespace tilework {

/// Goes to standard error, unless there is a handler. May throw what the handler does.
void warn(const std::string& message);
void setWarningHandler(void (*handler)(const std::string& message));

}  // namespace tilework
