#include "ptx/lexer.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace tilework::ptx {
namespace {

bool isDigit(char c) { return c >= '0' && c <= '9'; }

bool isNameCharacter(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

}  // namespace

Lexer::Lexer(std::shared_ptr<const SourceText> source) : source_(std::move(source)), text_(source_->text) {
  token_ = scan();
}

Token Lexer::next() { return std::exchange(token_, scan()); }

void Lexer::reject(const Token& token, const std::string& message) const {
  const std::string_view before = text_.substr(0, token.text.data() - text_.data());
  const auto column = static_cast<int>(before.size() - (before.rfind('\n') + 1));
  throw Error(ErrorKind::User, "ptx-syntax", message,
              {source_, token.line, column, static_cast<int>(token.text.size())});
}

void Lexer::skipBlanks() {
  while (position_ < text_.size()) {
    const char c = text_[position_];
    size_t end = position_ + 1;
    if (c == '/' && at(end) == '/') {
      end = std::min(text_.find('\n', end), text_.size());
    } else if (c == '/' && at(end) == '*') {
      end = std::min(text_.find("*/", end + 1), text_.size() - 2) + 2;
    } else if (c != ' ' && c != '\t' && c != '\n' && c != '\r') {
      return;
    }
    for (; position_ < end; ++position_) line_ += text_[position_] == '\n' ? 1 : 0;
  }
}

size_t Lexer::endOfWord(size_t index) const {
  while (true) {
    if (at(index) == ':' && at(index + 1) == ':') {
      index += 2;
    } else if (isNameCharacter(at(index)) || at(index) == '.') {
      ++index;
    } else {
      return index;
    }
  }
}

size_t Lexer::endOfNumber(size_t index) const {
  const size_t end = endOfWord(index);
  const bool isDecimal = at(index) != '0' || at(index + 1) == '.';
  const bool signedExponent = (at(end - 1) == 'e' || at(end - 1) == 'E') && (at(end) == '-' || at(end) == '+');
  return isDecimal && signedExponent ? endOfWord(end + 1) : end;
}

size_t Lexer::endOfString(size_t index) const {
  for (size_t end = index + 1; end < text_.size() && text_[end] != '\n'; ++end) {
    if (text_[end] == '"') return end + 1;
    if (text_[end] == '\\') ++end;
  }
  reject({Token::Kind::String, text_.substr(index, 1), line_}, "this string does not end");
}

Token Lexer::scan() {
  skipBlanks();
  const size_t start = position_;
  const char c = at(start);
  Token::Kind kind = Token::Kind::Symbol;
  if (start == text_.size()) {
    kind = Token::Kind::End;
  } else if (isDigit(c)) {
    kind = Token::Kind::Number;
    position_ = endOfNumber(start);
  } else if (isNameCharacter(c)) {
    kind = Token::Kind::Word;
    position_ = endOfWord(start);
  } else if (c == '"') {
    kind = Token::Kind::String;
    position_ = endOfString(start);
  } else if (c == '.') {
    kind = Token::Kind::Directive;
    ++position_;
    while (isNameCharacter(at(position_))) ++position_;
  } else {
    ++position_;
  }
  return {kind, text_.substr(start, position_ - start), line_};
}

}  // namespace tilework::ptx
