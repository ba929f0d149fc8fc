#include "frontend/lexer.h"

#include <array>
#include <string>

#include "frontend/limits.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using Kind = Token::Kind;

constexpr std::array<std::string_view, 24> kLongSymbols{"**=", "//=", ">>=", "<<=", "...", "**", "//", ">>",
                                                        "<<",  "<=",  ">=",  "==",  "!=",  "->", ":=", "+=",
                                                        "-=",  "*=",  "/=",  "%=",  "&=",  "|=", "^=", "@="};
constexpr std::string_view kShortSymbols = "()[]{},:;.+-*/%&|^~<>=@";
constexpr int kTabWidth = 8;
constexpr size_t kMaxFileBytes = 2 * kMaxSourceBytes;

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isQuote(char c) { return c == '"' || c == '\''; }
/// Every byte outside ASCII counts as a letter.
bool isWordCharacter(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80) != 0;
}
bool isStringPrefix(std::string_view word) {
  return word.size() <= 2 && word.find_first_not_of("rRbBfFuU") == std::string_view::npos;
}

class Lexer {
 public:
  Lexer(std::string_view text, const SourceSpan& start)
      : text_(text), source_(start.source), line_(start.line), lineStart_(-start.column) {}

  std::vector<Token> function() {
    while (startLine()) readLine();
    for (size_t level = 1; level < indents_.size(); ++level) mark(Kind::Dedent);
    mark(Kind::End);
    return std::move(tokens_);
  }

  std::vector<Token> file() {
    isWholeFile_ = true;
    std::vector<Token> tokens = function();
    if (openBrackets_ > 0) refuse("this bracket is never closed", outermostBracket_.first, outermostBracket_.second);
    return tokens;
  }

  std::vector<Token> expression() {
    readLine();
    mark(Kind::End);
    return std::move(tokens_);
  }

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool atEnd() const { return at_ >= text_.size(); }
  int column() const { return static_cast<int>(static_cast<int64_t>(at_) - lineStart_); }
  void mark(Kind kind) { tokens_.push_back({kind, text_.substr(at_, 0), line_, column()}); }

  void step() {
    if (at_ >= (isWholeFile_ ? kMaxFileBytes : kMaxSourceBytes)) {
      throw Error(ErrorKind::Limit, "source-too-large",
                  isWholeFile_
                      ? strf("a kernel file has at most {} bytes", kMaxFileBytes)
                      : strf("a function's source has at most {} bytes; split it into helpers", kMaxSourceBytes),
                  {source_, source_->firstLine, 0});
    }
    if (atEnd() || text_[at_++] != '\n') return;
    ++line_;
    lineStart_ = static_cast<int64_t>(at_);
  }

  void skipComment() {
    while (!atEnd() && peek() != '\n') step();
  }

  [[noreturn]] void refuse(const std::string& message, int line, int column) const {
    throw Error(ErrorKind::User, "syntax-error", message, {source_, line, column});
  }

  /// Skips blank lines and returns the indentation of the next.
  int measureIndent() {
    int width = 0;
    for (; !atEnd(); step()) {
      if (peek() == '#') skipComment();
      if (peek() == ' ') {
        ++width;
      } else if (peek() == '\t') {
        width += kTabWidth - width % kTabWidth;
      } else if (peek() == '\n' || peek() == '\f') {
        width = 0;
      } else {
        break;
      }
    }
    return width;
  }

  /// Whether the function has another line.
  bool startLine() {
    const int width = measureIndent();
    if (indents_.empty()) indents_.push_back(width);
    if (atEnd() || (hasHeader_ && width <= indents_.front())) return false;
    hasHeader_ = hasHeader_ || (peek() != '@' && !isWholeFile_);
    if (width > indents_.back()) {
      indents_.push_back(width);
      mark(Kind::Indent);
    }
    for (; indents_.size() > 1 && width < indents_.back(); indents_.pop_back()) mark(Kind::Dedent);
    if (width != indents_.back()) refuse("this line's indentation matches no enclosing block", line_, column());
    return true;
  }

  void readLine() {
    while (!atEnd() && (peek() != '\n' || openBrackets_ > 0)) {
      const char c = peek();
      if (c == '#') {
        skipComment();
      } else if (c == '\\' && peek(1) == '\n') {
        step();
        step();
      } else if (c == ' ' || c == '\t' || c == '\n' || c == '\f') {
        step();
      } else {
        readToken();
      }
    }
    mark(Kind::Newline);
  }

  void readToken() {
    const size_t start = at_;
    Token token{Kind::Symbol, {}, line_, column()};
    if (isDigit(peek()) || (peek() == '.' && isDigit(peek(1)))) {
      token.kind = Kind::Number;
      skipNumber();
    } else if (isWordCharacter(peek()) || isQuote(peek())) {
      token.kind = skipWordOrString(token);
    } else {
      skipSymbol();
    }
    token.text = text_.substr(start, at_ - start);
    tokens_.push_back(token);
  }

  void skipNumber() {
    const bool isHex = peek(1) == 'x' || peek(1) == 'X';
    while (isWordCharacter(peek()) || peek() == '.') {
      if (!isHex && (peek() == 'e' || peek() == 'E') && (peek(1) == '+' || peek(1) == '-')) step();
      step();
    }
  }

  Kind skipWordOrString(const Token& token, int depth = 0) {
    const size_t start = at_;
    while (isWordCharacter(peek())) step();
    const std::string_view word = text_.substr(start, at_ - start);
    if (!isQuote(peek()) || !isStringPrefix(word)) return Kind::Name;
    skipString(token, word.find_first_of("fF") != std::string_view::npos, depth);
    return Kind::String;
  }

  /// The value in an f-string's braces, where any quotes and line breaks may stand.
  void skipFieldValue(const Token& token, int depth) {
    if (depth > kMaxSyntaxDepth) refuse("these strings are nested too deeply", token.line, token.column);
    for (int brackets = 0; !atEnd() && (brackets > 0 || (peek() != '}' && peek() != ':'));) {
      if (peek() == '(' || peek() == '[' || peek() == '{') ++brackets;
      if (peek() == ')' || peek() == ']' || peek() == '}') --brackets;
      isWordCharacter(peek()) || isQuote(peek()) ? void(skipWordOrString(token, depth + 1)) : step();
    }
  }

  void skipString(const Token& token, bool isFormatted, int depth) {
    const std::string_view quote = text_.substr(at_, peek(1) == peek() && peek(2) == peek() ? 3 : 1);
    at_ += quote.size();
    while (!text_.substr(at_).starts_with(quote)) {
      if (atEnd() || (peek() == '\n' && quote.size() == 1)) refuse("this string never ends", token.line, token.column);
      const bool opensField = isFormatted && peek() == '{' && peek(1) != '{';
      if ((peek() == '\\' && peek(1) != '{') || (isFormatted && peek() == '{' && !opensField)) step();
      step();
      if (opensField) skipFieldValue(token, depth);
    }
    at_ += quote.size();
  }

  void skipSymbol() {
    const char c = peek();
    for (const std::string_view symbol : kLongSymbols) {
      if (symbol[0] != c || !text_.substr(at_).starts_with(symbol)) continue;
      at_ += symbol.size();
      return;
    }
    if (kShortSymbols.find(c) == std::string_view::npos) refuse("this character has no meaning here", line_, column());
    if ((c == '(' || c == '[' || c == '{') && openBrackets_++ == 0) outermostBracket_ = {line_, column()};
    if (c == ')' || c == ']' || c == '}') --openBrackets_;
    step();
  }

  std::string_view text_;
  std::shared_ptr<const SourceText> source_;
  size_t at_ = 0;
  int line_;
  int64_t lineStart_;
  int openBrackets_ = 0;
  std::pair<int, int> outermostBracket_;  ///< Its line and column.
  bool hasHeader_ = false;
  bool isWholeFile_ = false;
  std::vector<int> indents_;
  std::vector<Token> tokens_;
};

}  // namespace

std::shared_ptr<const SourceText> withPlainLines(std::shared_ptr<const SourceText> source) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string_view text = source->text;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.size() == source->text.size() && text.find('\r') == std::string_view::npos) return source;
  auto plain = std::make_shared<SourceText>(SourceText{source->path, {}, source->firstLine});
  for (size_t at = 0; at < text.size(); ++at) {
    if (!text.substr(at).starts_with("\r\n")) plain->text += text[at] == '\r' ? '\n' : text[at];
  }
  return plain;
}

std::vector<Token> tokenizeFunction(const std::shared_ptr<const SourceText>& source) {
  return Lexer(source->text, {source, source->firstLine, 0}).function();
}

std::vector<Token> tokenizeFile(const std::shared_ptr<const SourceText>& source) {
  return Lexer(source->text, {source, source->firstLine, 0}).file();
}

std::vector<Token> tokenizeExpression(std::string_view text, const SourceSpan& place) {
  return Lexer(text, place).expression();
}

}  // namespace tilework::frontend
