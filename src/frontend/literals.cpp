#include "frontend/literals.h"

#include <array>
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

void appendUtf8(uint32_t character, std::string& text) {
  constexpr std::array<uint32_t, 4> kLeads{0, 0xC0, 0xE0, 0xF0};
  const int followers = (character >= 0x80 ? 1 : 0) + (character >= 0x800 ? 1 : 0) + (character >= 0x10000 ? 1 : 0);
  text += static_cast<char>(kLeads[followers] | character >> 6 * followers);
  for (int i = followers - 1; i >= 0; --i) text += static_cast<char>(0x80 | (character >> 6 * i & 0x3F));
}

/// `escape` is what follows a backslash. Returns how much of it was used.
size_t appendEscape(std::string_view escape, std::string& text) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  if (escape[0] == '\n') return 1;
  if (const size_t known = kLetters.find(escape[0]); known != std::string_view::npos) {
    text += kMeanings[known];
    return 1;
  }
  const size_t hexForm = std::string_view("xuU").find(escape[0]);
  const bool isHex = hexForm != std::string_view::npos;
  const std::string_view digits = isHex ? escape.substr(1, size_t{2} << hexForm) : escape.substr(0, 3);
  uint32_t character = '\\';
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), character, isHex ? 16 : 8).ptr;
  appendUtf8(character, text);
  return end == digits.data() ? 0 : end - escape.data();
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

bool StringToken::namesCharacter() const {
  for (size_t at = body.find('\\'); !isRaw && at != std::string_view::npos; at = body.find('\\', at + 2)) {
    if (body.substr(at + 1).starts_with("N{")) return true;
  }
  return false;
}

std::string StringToken::decode(std::string_view part) const {
  std::string text;
  for (size_t at = 0; at < part.size(); ++at) {
    if (!isRaw && part[at] == '\\' && at + 1 < part.size()) {
      at += appendEscape(part.substr(at + 1), text);
    } else {
      text += part[at];
    }
  }
  return text;
}

}  // namespace tilework::frontend
