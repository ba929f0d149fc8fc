// Splits the text of one Python function into tokens.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "support/source.h"

namespace tilework::frontend {

struct Token {
  enum class Kind : uint8_t { Name, Number, String, Symbol, Newline, Indent, Dedent, End };

  Kind kind;
  std::string_view text;  ///< Part of the source. A string has its prefix and quotes.
  int line;
  int column;
};

/// Without a byte-order mark, and with "\n" ending every line, as the lexer needs it.
std::shared_ptr<const SourceText> withPlainLines(std::shared_ptr<const SourceText> source);

/// Reads the decorators and the `def` with which `source` starts, at any indentation, and nothing after them.
std::vector<Token> tokenizeFunction(const std::shared_ptr<const SourceText>& source);

std::vector<Token> tokenizeFile(const std::shared_ptr<const SourceText>& source);

/// Reads an expression inside an f-string. `text` is part of the source, and starts at `place`.
std::vector<Token> tokenizeExpression(std::string_view text, const SourceSpan& place);

}  // namespace tilework::frontend
