#include "support/print.h"

#include <array>
#include <bit>
#include <cstdio>
#include <string_view>

namespace tilework {

void printFormatted(const std::string& format, const uint64_t* bits) {
  std::string text;
  for (size_t at = 0; at < format.size(); ++at) {
    const size_t last = format[at] == '%' ? format.find_first_of("%diuoxXeEfFgGaA", at + 1) : at;
    if (last == at || last == std::string::npos || format[last] == '%') {
      text += format[at];
      at += last == at + 1 ? 1 : 0;
      continue;
    }
    const std::string conversion = format.substr(at, last - at + 1);
    std::array<char, 400> digits{};  // The largest double has 309 before its point.
    if (std::string_view("eEfFgGaA").find(format[last]) != std::string_view::npos) {
      std::snprintf(digits.data(), digits.size(), conversion.c_str(), std::bit_cast<double>(*bits++));
    } else {
      std::snprintf(digits.data(), digits.size(), conversion.c_str(), static_cast<unsigned long long>(*bits++));
    }
    text += digits.data();
    at = last;
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

}  // namespace tilework
