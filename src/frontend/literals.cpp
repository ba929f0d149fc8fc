#include "frontend/literals.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "support/format.h"

namespace tilework::frontend {
namespace {

constexpr lang::Integer kLargestInteger = lang::Integer{1} << 126;

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

std::string withoutUnderscores(std::string_view text) {
  std::string plain(text);
  std::erase(plain, '_');
  return plain;
}

std::optional<lang::Literal> parseInteger(std::string_view digits, int base) {
  lang::Integer value = 0;
  for (const char c : digits) {
    const size_t digit = std::string_view("0123456789abcdef").substr(0, base).find(lower(c));
    if (digit == std::string_view::npos || value >= kLargestInteger / base) return std::nullopt;
    value = value * base + digit;
  }
  return value;
}

}  // namespace

std::optional<lang::Literal> parseNumber(std::string_view text) {
  const std::string plain = withoutUnderscores(text);
  if (plain.size() > 2 && plain[0] == '0') {
    const std::string_view digits = std::string_view(plain).substr(2);
    if (lower(plain[1]) == 'x') return parseInteger(digits, 16);
    if (lower(plain[1]) == 'o') return parseInteger(digits, 8);
    if (lower(plain[1]) == 'b') return parseInteger(digits, 2);
  }
  if (plain.find_first_of(".eE") == std::string::npos) return parseInteger(plain, 10);
  const std::optional<double> real = parseFloat(plain);
  return real ? std::optional<lang::Literal>(*real) : std::nullopt;
}

std::optional<double> parseFloat(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  if (error != std::errc::result_out_of_range) return value;
  const bool isTiny = text.find('-', 1) != std::string_view::npos;
  return (text.starts_with('-') ? -1 : 1) * (isTiny ? 0 : std::numeric_limits<double>::infinity());
}

std::string showFloat(double value) {
  const std::string text = strf("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

StringToken::StringToken(std::string_view token) {
  const std::string_view prefix = token.substr(0, token.find_first_of("'\""));
  isRaw = prefix.find_first_of("rR") != std::string_view::npos;
  isFormatted = prefix.find_first_of("fF") != std::string_view::npos;
  token.remove_prefix(prefix.size());
  const size_t quotes = token.size() >= 6 && token[1] == token[0] && token[2] == token[0] ? 3 : 1;
  body = token.substr(quotes, token.size() - 2 * quotes);
}

std::string StringToken::decode(std::string_view part) const {
  constexpr std::string_view kEscapes = "\\'\"nrt";
  constexpr std::string_view kMeanings = "\\'\"\n\r\t";
  std::string text;
  for (size_t at = 0; at < part.size(); ++at) {
    const char next = !isRaw && part[at] == '\\' && at + 1 < part.size() ? part[at + 1] : '\0';
    const size_t escape = kEscapes.find(next);
    if (escape != std::string_view::npos) {
      text += kMeanings[escape];
      ++at;
    } else if (next == '\n') {
      ++at;
    } else {
      text += part[at];
    }
  }
  return text;
}

}  // namespace tilework::frontend
