// The half of the parser that reads expressions, and the cursor over the tokens that both halves share.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "frontend/ast.h"
#include "frontend/lexer.h"
#include "frontend/parser.h"

namespace tilework::frontend {

/// What the parsers of a function's f-strings share with its own.
struct NameTable {
  NameNormalizer normalize;
  std::unordered_map<std::string_view, int> slots;
};

class ExpressionParser {
 public:
  ExpressionParser(ast::Function& function, NameTable& names, std::vector<Token> tokens, int depth = 0)
      : function_(function), names_(names), tokens_(std::move(tokens)), depth_(depth) {}

 protected:
  using Node = ast::Expression;

  /// Counts one level of recursion while it lives.
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& next();
  /// The last token read that has any text.
  const Token& previous() const;
  bool sees(std::string_view text) const { return peek().text == text; }
  bool sees(Token::Kind kind) const { return peek().kind == kind; }
  bool accept(std::string_view text);
  bool accept(Token::Kind kind);
  void expect(std::string_view text);
  std::string_view identifier();
  [[noreturn]] void expected(const std::string& what) const;
  /// Passes over tokens up to the end of the line, a closing bracket, or one of the symbols in `stops`.
  void skipUntil(std::string_view stops);

  /// From `first` to the last token read.
  ast::Place placeFrom(const Token& first) const;
  std::string_view textFrom(const Token& first) const;
  int slotOf(std::string_view name);
  Node* make(Node::Kind kind, const Token& first, std::vector<const Node*> operands = {});
  Node* makeOperation(Node::Kind kind, ast::Operator op, const Token& first, std::vector<const Node*> operands);
  Node* unsupported(std::string_view what, const Token& first);
  /// Takes the symbol of an assignment such as `+=`.
  std::optional<ast::Operator> acceptAugmentation();

  /// One expression, or a tuple of several with no brackets.
  const Node* expressions();
  const Node* expression();
  /// What stands between `for` and `in`.
  const Node* loopTarget();
  const Node* variable();

  ast::Function& function_;

 private:
  using Rule = const Node* (ExpressionParser::*)();

  bool seesExpression() const;
  const Node* commaSeparated(Rule item);
  const Node* starred();
  const Node* loopTargetPart();
  const Node* logical(ast::Operator op);
  const Node* negation();
  const Node* comparison();
  std::optional<ast::Operator> acceptComparison();
  const Node* binary(int weakestLevel);
  const Node* unary();
  const Node* postfix();
  const Node* argument();
  const Node* index();
  const Node* atom();
  const Node* display(std::string_view closing);
  const Node* braces();
  const Node* lambda();
  const Node* comprehension(const Token& first, const Node* item);
  const Node* described(Node::Kind kind, std::string_view what, const Token& first, std::vector<const Node*> operands);
  const Node* strings();
  void addFormattedParts(const Token& token, std::string_view rest, std::vector<const Node*>& parts);
  const Node* field(const Token& token, std::string_view text);

  NameTable& names_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_;
};

}  // namespace tilework::frontend
