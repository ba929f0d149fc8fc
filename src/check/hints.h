// Whether a tile keeps what `multiple_of`, `max_contiguous` or `max_constancy` promised of it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/function.h"

namespace tilework::check {

struct BrokenPromise {
  std::vector<size_t> elements;  ///< Those that the compiler may get wrong for it. Empty if the promise holds.
  std::string message;           ///< About the first of them.
};

BrokenPromise testHint(const ir::Op& hint, const ir::Type& type, const uint64_t* values);

}  // namespace tilework::check
