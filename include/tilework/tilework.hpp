// Tilework for C++20. It is all inline, over the C interface, so it works with any compiler and standard library.
#pragma once

#include "tilework/kernel.hpp"    // IWYU pragma: export
#include "tilework/language.hpp"  // IWYU pragma: export
