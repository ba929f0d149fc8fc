// Text formatting. Only format.cpp compiles fmt's implementation, which keeps every other file quick to build.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace tilework {

void appendFormatted(std::string& out, fmt::string_view pattern, fmt::format_args args);

template <typename... Args>
void append(std::string& out, fmt::format_string<Args...> pattern, Args&&... args) {
  appendFormatted(out, pattern.get(), fmt::make_format_args(args...));
}

template <typename... Args>
std::string strf(fmt::format_string<Args...> pattern, Args&&... args) {
  std::string out;
  appendFormatted(out, pattern.get(), fmt::make_format_args(args...));
  return out;
}

template <typename Range, typename Show>
std::string join(const Range& items, std::string_view separator, Show show) {
  std::string out;
  bool first = true;
  for (const auto& item : items) {
    if (!first) out += separator;
    first = false;
    out += show(item);
  }
  return out;
}

template <typename Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return strf("{}", item); });
}

}  // namespace tilework
