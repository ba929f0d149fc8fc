// Splits PTX text into tokens.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "support/source.h"

namespace tilework::ptx {

struct Token {
  enum class Kind : uint8_t {
    Word,       ///< A name, or an opcode with its modifiers.
    Directive,  ///< .reg
    Number,
    String,  ///< With its quotes.
    Symbol,
    End,
  };

  Kind kind = Kind::End;
  std::string_view text;
  int line = 0;
};

class Lexer {
 public:
  explicit Lexer(std::shared_ptr<const SourceText> source);

  const Token& peek() const { return token_; }
  Token next();
  /// Throws "ptx-syntax" at the token.
  [[noreturn]] void reject(const Token& token, const std::string& message) const;

 private:
  char at(size_t index) const { return index < text_.size() ? text_[index] : '\0'; }
  void skipBlanks();
  Token scan();
  size_t endOfWord(size_t index) const;
  size_t endOfNumber(size_t index) const;
  size_t endOfString(size_t index) const;

  std::shared_ptr<const SourceText> source_;
  std::string_view text_;
  size_t position_ = 0;
  int line_ = 1;
  Token token_;
};

}  // namespace tilework::ptx
