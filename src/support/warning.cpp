#include "support/warning.h"

#include <atomic>
#include <cstdio>

namespace tilework {
namespace {

void printWarning(const std::string& message) { std::fprintf(stderr, "tilework: %s\n", message.c_str()); }

std::atomic<void (*)(const std::string&)> currentHandler = printWarning;

}  // namespace

void warn(const std::string& message) { currentHandler.load()(message); }

void setWarningHandler(void (*handler)(const std::string&)) { currentHandler = handler; }

}  // namespace tilework
