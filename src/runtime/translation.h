// What the front end is told of the target and the settings.
#pragma once

#include "frontend/frontend.h"
#include "runtime/backend.h"

namespace tilework::runtime {

frontend::Options frontendOptions(const Backend& backend, int numWarps, bool debug, const Settings& settings);

}  // namespace tilework::runtime
