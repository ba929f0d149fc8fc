// The values of number and string tokens.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lang/tile.h"

namespace tilework::frontend {

/// Nothing for text that is no number, an imaginary number, or an integer of more than 126 bits.
std::optional<lang::Literal> parseNumber(std::string_view text);
/// What Python's `float` accepts, "-inf" included.
std::optional<double> parseFloat(std::string_view text);
/// As Python prints it.
std::string showFloat(double value);

struct StringToken {
  std::string_view body;  ///< Between the quotes.
  bool isRaw;
  bool isFormatted;

  explicit StringToken(std::string_view token);
  /// Whether it has an escape that gives a character by name, which `decode` cannot resolve.
  bool namesCharacter() const;
  /// Resolves the escapes in a part of the body.
  std::string decode(std::string_view part) const;
};

}  // namespace tilework::frontend
