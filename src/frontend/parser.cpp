#include "frontend/parser.h"

#include <algorithm>
#include <array>
#include <utility>

#include "frontend/expression_parser.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using ast::Operator;
using Kind = ast::Statement::Kind;

struct Refusal {
  std::string_view keyword;
  std::string_view description;
  bool hasBlock = false;
};

constexpr std::array<Refusal, 14> kRefusals{{
    {"raise", "'raise'"},
    {"del", "'del'"},
    {"global", "'global'"},
    {"nonlocal", "'nonlocal'"},
    {"import", "'import'"},
    {"from", "'import'"},
    {"@", "a nested definition", true},
    {"def", "a nested function", true},
    {"class", "a nested class", true},
    {"async", "'async'", true},
    {"with", "'with'", true},
    {"try", "'try'", true},
    {"except", "'try'", true},
    {"finally", "'try'", true},
}};

bool breaksOut(const ast::Statement& statement) {
  if (statement.kind != Kind::For && statement.kind != Kind::While) return statement.breaks;
  return std::ranges::any_of(statement.otherwise, [](const ast::Statement* inner) { return breaksOut(*inner); });
}

bool isConstAnnotation(std::string_view text) {
  text = text.substr(0, text.find_last_not_of("'\"") + 1);
  return text.substr(text.find_last_of(".'\"") + 1) == "const";
}

class Parser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  void definition() {
    while (sees("@")) skipLine();
    const Token& first = peek();
    expect("def");
    function_.name = identifier();
    function_.place = placeFrom(first);
    skipUntil("(");
    expect("(");
    parameters(")");
    skipUntil(":");
    function_.body = suite();
    function_.text = textFrom(first);
  }

  void anonymousDefinition() {
    const Token& first = next();
    function_.name = "<lambda>";
    function_.place = placeFrom(first);
    parameters(":");
    const Node* value = expression();
    function_.body = {add({Kind::Return, value->place, value})};
    function_.text = textFrom(first);
  }

 private:
  void parameters(std::string_view closing) {
    using ParameterKind = ast::Parameter::Kind;
    ParameterKind kind = ParameterKind::Plain;
    while (!accept(closing)) {
      if (accept("/") || accept(",")) continue;
      if (sees("**")) {
        throw Error(ErrorKind::User, "unsupported-syntax", "a jit function cannot take '**' parameters",
                    function_.spanOf({peek().line, peek().column, 2}));
      }
      const bool isVariadic = accept("*");
      if (isVariadic) kind = ParameterKind::KeywordOnly;
      if (isVariadic && sees(",")) continue;
      ast::Parameter parameter{identifier(), isVariadic ? ParameterKind::Variadic : kind};
      parameter.slot = slotOf(parameter.name);
      if (closing == ")" && accept(":")) parameter.isConst = isConstAnnotation(annotation(",="));
      parameter.isOptional = accept("=");
      if (parameter.isOptional) parameter.fallback = expression();
      function_.parameters.push_back(parameter);
    }
  }

  /// Annotations are never evaluated.
  std::string_view annotation(std::string_view stops) {
    const Token& first = peek();
    skipUntil(stops);
    return textFrom(first);
  }

  void skipLine() {
    while (!sees(Token::Kind::End) && !accept(Token::Kind::Newline)) next();
  }

  void skipLineAndBlock() {
    skipLine();
    if (!accept(Token::Kind::Indent)) return;
    for (int depth = 1; depth > 0 && !sees(Token::Kind::End); next()) {
      if (sees(Token::Kind::Indent)) ++depth;
      if (sees(Token::Kind::Dedent)) --depth;
    }
  }

  const ast::Statement* add(ast::Statement statement) {
    if (statement.kind != Kind::Assert) {
      for (const Node* target : statement.targets) ast::includeTargets(statement.assigned, *target);
    }
    if (statement.kind == Kind::For) statement.counters = statement.assigned;
    ast::includeNamed(statement.assigned, *statement.value);
    statement.breaks = statement.kind == Kind::Break;
    statement.returns = statement.kind == Kind::Return;
    for (const ast::Block* block : {&statement.body, &statement.otherwise}) {
      for (const ast::Statement* inner : *block) {
        ast::include(statement.assigned, inner->assigned);
        ast::include(statement.counters, inner->counters);
        statement.returns |= inner->returns;
        statement.breaks |= (statement.kind == Kind::If || block == &statement.body) && breaksOut(*inner);
      }
    }
    return &function_.statements.emplace_back(std::move(statement));
  }

  ast::Block suite() {
    const Nesting nesting(*this);
    expect(":");
    ast::Block block;
    if (!accept(Token::Kind::Newline)) {
      simpleStatements(block);
      return block;
    }
    if (!accept(Token::Kind::Indent)) expected("an indented block");
    while (!accept(Token::Kind::Dedent)) line(block);
    return block;
  }

  const Refusal* refusal() const {
    const auto* found =
        std::find_if(kRefusals.begin(), kRefusals.end(), [&](const Refusal& r) { return sees(r.keyword); });
    return found == kRefusals.end() ? nullptr : found;
  }

  /// `match` is a keyword only where its line opens a block.
  bool seesMatch() const {
    if (!sees("match")) return false;
    size_t ahead = 1;
    while (!peek(ahead).text.empty()) ++ahead;
    return peek(ahead - 1).text == ":";
  }

  void line(ast::Block& block) {
    const Token& first = peek();
    const Refusal* refused = refusal();
    if (sees("if") || sees("while") || sees("for")) {
      block.push_back(compound());
    } else if (accept("def")) {
      const Node* name = variable();
      Node* value = make(Node::Kind::Lambda, first);
      value->name = refused->description;
      block.push_back(add({Kind::Assign, value->place, value, {name}}));
      skipLineAndBlock();
    } else if ((refused != nullptr && refused->hasBlock) || seesMatch()) {
      next();
      const Node* value = unsupported(refused != nullptr ? refused->description : "'match'", first);
      block.push_back(add({Kind::Evaluate, value->place, value}));
      skipLineAndBlock();
      if (sees("else")) skipLineAndBlock();
    } else {
      simpleStatements(block);
    }
  }

  const ast::Statement* compound() {
    const Nesting nesting(*this);
    const Token& first = next();
    ast::Statement statement{first.text == "for" ? Kind::For : first.text == "while" ? Kind::While : Kind::If};
    if (statement.kind == Kind::For) {
      statement.targets = {loopTarget()};
      expect("in");
    }
    statement.value = expressions();
    statement.place = placeFrom(first);
    statement.body = suite();
    if (statement.kind == Kind::If && sees("elif")) {
      statement.otherwise = {compound()};
    } else if (accept("else")) {
      statement.otherwise = suite();
    }
    if (statement.kind == Kind::While && statement.value->hasNamed) moveTestIntoBody(statement, first);
    return add(std::move(statement));
  }

  /// The body sees the names that a `:=` in its loop's condition sets.
  void moveTestIntoBody(ast::Statement& loop, const Token& first) {
    if (!loop.otherwise.empty()) {
      loop.value = unsupported("':=' in the condition of a loop with 'else'", first);
      return;
    }
    const ast::Statement* leave = add({Kind::Break, loop.place, make(Node::Kind::None, first)});
    loop.body.insert(loop.body.begin(), add({Kind::If, loop.place, loop.value, {}, {}, {leave}}));
    Node* always = make(Node::Kind::Number, first);
    always->number = true;
    loop.value = always;
  }

  void simpleStatements(ast::Block& block) {
    do {
      const Token& first = peek();
      if (accept("pass") || accept("...")) continue;
      ast::Statement statement = simpleStatement();
      statement.place = placeFrom(first);
      if (statement.value != nullptr) block.push_back(add(std::move(statement)));
    } while (accept(";") && !sees(Token::Kind::Newline));
    if (!accept(Token::Kind::Newline)) expected("the end of the line");
  }

  ast::Statement simpleStatement() {
    const Token& first = peek();
    if (const Refusal* refused = refusal()) {
      skipUntil(";");
      return {Kind::Evaluate, {}, unsupported(refused->description, first)};
    }
    if (accept("return")) {
      const bool isBare = sees(Token::Kind::Newline) || sees(";");
      return {Kind::Return, {}, isBare ? make(Node::Kind::None, first) : expressions()};
    }
    if (accept("break") || accept("continue")) {
      return {first.text == "break" ? Kind::Break : Kind::Continue, {}, make(Node::Kind::None, first)};
    }
    if (accept("assert")) {
      ast::Statement statement{Kind::Assert, {}, expression()};
      if (accept(",")) statement.targets = {expression()};
      return statement;
    }
    return assignment();
  }

  ast::Statement assignment() {
    const Token& first = peek();
    ast::Statement statement{Kind::Evaluate, {}, expressions()};
    const Node* target = statement.value;
    if (const std::optional<Operator> op = acceptAugmentation()) {
      return {Kind::Assign, {}, makeOperation(Node::Kind::Binary, *op, first, {target, expressions()}), {target}};
    }
    if (accept(":")) {
      const bool isConstant = annotation("=;").find("constexpr") != std::string_view::npos;
      if (isConstant && !sees("=")) ast::includeTargets(function_.constants, *target);
      return {isConstant ? Kind::AssignConstexpr : Kind::Assign, {}, accept("=") ? expressions() : nullptr, {target}};
    }
    while (accept("=")) {
      statement.kind = Kind::Assign;
      statement.targets.push_back(std::exchange(statement.value, expressions()));
    }
    return statement;
  }
};

}  // namespace

std::shared_ptr<const ast::Function> parseFunction(std::shared_ptr<const SourceText> source,
                                                   const NameNormalizer& normalize) {
  auto function = std::make_shared<ast::Function>();
  function->source = withPlainLines(std::move(source));
  NameTable names{normalize};
  Parser(*function, names, tokenizeFunction(function->source)).definition();
  return function;
}

std::shared_ptr<const ast::Function> parseNested(const ast::Function& outer, const ast::Place& place) {
  const std::string_view text = outer.textAt(place);
  if (text.starts_with("def")) {
    const std::string lines(text.data() - place.column, outer.text.data() + outer.text.size());
    return parseFunction(std::make_shared<const SourceText>(SourceText{outer.source->path, lines + '\n', place.line}));
  }
  auto function = std::make_shared<ast::Function>();
  function->source = outer.source;
  NameTable names;
  Parser(*function, names, tokenizeExpression(text, outer.spanOf(place))).anonymousDefinition();
  return function;
}

}  // namespace tilework::frontend
