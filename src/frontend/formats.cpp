#include "frontend/formats.h"

#include <algorithm>

#include "frontend/object.h"

namespace tilework::frontend {

void checkFieldFormat(std::string_view format) {
  size_t number = 0;  // A width or a precision.
  for (const char c : format) {
    number = c >= '0' && c <= '9' ? 10 * number + (c - '0') : 0;
    checkStringSize(number);
  }
}

void checkPercentFormat(std::string_view pattern) {
  for (size_t at = pattern.find('%'); at != std::string_view::npos;) {
    const size_t end = std::min(pattern.find_first_not_of("#-+ .0123456789", at + 1), pattern.size());
    checkFieldFormat(pattern.substr(at, end - at));
    at = pattern.find('%', end + 1);
  }
}

}  // namespace tilework::frontend
