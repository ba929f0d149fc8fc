#define FMT_HEADER_ONLY
#include "support/format.h"

#include <fmt/format.h>

#include <iterator>

namespace tilework {

void appendFormatted(std::string& out, fmt::string_view pattern, fmt::format_args args) {
  fmt::vformat_to(std::back_inserter(out), pattern, args);
}

}  // namespace tilework
