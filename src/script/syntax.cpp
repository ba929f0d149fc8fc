#include "script/syntax.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "frontend/expression_parser.h"

namespace tilework::script {
namespace {

using frontend::Token;
using Kind = Statement::Kind;
using NodeKind = ast::Expression::Kind;

class Parser : frontend::ExpressionParser {
 public:
  Parser(ast::Function& arena, frontend::NameTable& names)
      : ExpressionParser(arena, names, frontend::tokenizeFile(arena.source)) {}

  Block file() {
    Block block;
    while (!sees(Token::Kind::End)) lineOrRefusal(block);
    return block;
  }

 private:
  void lineOrRefusal(Block& block) {
    const Token& first = peek();
    try {
      line(block);
    } catch (const Error& error) {
      while (!sees(Token::Kind::End) && !accept(Token::Kind::Newline)) next();
      Statement refused{.kind = Kind::Refused, .place = {first.line, first.column}, .failure = error};
      noteNames({&first, &peek()}, refused);
      if (accept(Token::Kind::Indent)) indented(refused.body);
      block.push_back(std::move(refused));
    }
  }

  /// Makes out what it can of code that has no syntax tree.
  static void noteNames(std::span<const Token> tokens, Statement& refused) {
    const auto textAt = [&](size_t i) { return i < tokens.size() ? tokens[i].text : ""; };
    const size_t keyword = textAt(0) == "async" ? 1 : 0;
    refused.isClass = textAt(keyword) == "def" || textAt(keyword) == "class";
    if (refused.isClass) refused.bound = {textAt(keyword + 1)};
    int depth = 0;
    bool lists = false;
    for (size_t i = 0; i < tokens.size(); ++i) {
      const std::string_view text = tokens[i].text;
      const std::string_view after = textAt(i + 1);
      depth += text == "(" || text == "[" || text == "{" ? 1 : text == ")" || text == "]" || text == "}" ? -1 : 0;
      lists = lists && text != ";" && tokens[i].kind != Token::Kind::Newline;
      if (tokens[i].kind != Token::Kind::Name || textAt(i - 1) == ".") continue;
      refused.mentioned.push_back(text);
      if (refused.isClass || depth > 0) continue;
      const bool isAssigned = after.ends_with('=') && after != "==" && after != "!=" && after != "<=" && after != ">=";
      if ((lists && after != ".") || isAssigned || textAt(i - 1) == "as" || (i == 0 && after == ":"))
        refused.bound.push_back(text);
      refused.declaresOuterNames |= text == "global" || text == "nonlocal";
      lists |= text == "global" || text == "nonlocal" || text == "del";
    }
  }

  void indented(Block& block) {
    while (!accept(Token::Kind::Dedent) && !sees(Token::Kind::End)) lineOrRefusal(block);
  }

  void line(Block& block) {
    static constexpr std::array<std::string_view, 4> kRefused{"class", "with", "async", "yield"};
    const Nesting nesting(*this);
    const Token& first = peek();
    if (std::ranges::count(kRefused, first.text) > 0) refuse(strf("'{}'", first.text), first);
    if (sees("@") || sees("def")) return definition(block);
    if (sees("if") || sees("while") || sees("for")) return block.push_back(compound());
    if (sees("try")) return block.push_back(attempt());
    simpleStatements(block);
  }

  [[noreturn]] void refuse(const std::string& what, const Token& at) const {
    throw Error(ErrorKind::User, "needs-python", strf("{} needs live Python", what),
                function_.spanOf({at.line, at.column, static_cast<int>(at.text.size())}));
  }

  void suite(Block& block) {
    expect(":");
    if (!accept(Token::Kind::Newline)) return simpleStatements(block);
    if (!accept(Token::Kind::Indent)) expected("an indented block");
    indented(block);
  }

  Statement compound() {
    const Nesting nesting(*this);
    const Token& first = next();
    Statement statement{first.text == "for" ? Kind::For : first.text == "while" ? Kind::While : Kind::If};
    if (statement.kind == Kind::For) {
      statement.targets = {loopTarget()};
      expect("in");
    }
    statement.value = expressions();
    statement.place = placeFrom(first);
    suite(statement.body);
    if (statement.kind == Kind::If && sees("elif")) {
      statement.otherwise.push_back(compound());
    } else if (accept("else")) {
      suite(statement.otherwise);
    }
    return statement;
  }

  Statement attempt() {
    Statement statement{Kind::Try, placeFrom(next())};
    suite(statement.body);
    while (accept("except")) {
      skipUntil(":");
      suite(statement.otherwise);
    }
    while (accept("else") || accept("finally")) suite(statement.body);
    return statement;
  }

  void definition(Block& block) {
    Statement statement{Kind::Define};
    for (; accept("@"); accept(Token::Kind::Newline)) statement.targets.push_back(decorator());
    if (!sees("def")) return;  // What follows is refused by itself.
    const Token& first = next();
    statement.name = identifier();
    statement.place = placeFrom(first);
    skipUntil("(");
    parameters(statement.parameters);
    skipUntil(":");
    suite(statement.body);
    const std::string_view text = textFrom(first);
    statement.text = {text.data() - first.column, text.size() + first.column};
    block.push_back(std::move(statement));
  }

  /// One that cannot be parsed must still be seen to be there.
  const Node* decorator() {
    const Token& first = peek();
    try {
      const Node* value = expression();
      if (sees(Token::Kind::Newline)) return value;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
    while (!sees(Token::Kind::Newline) && !sees(Token::Kind::End)) next();
    return unsupported("this decorator", first);
  }

  void parameters(std::vector<Parameter>& list) {
    Parameter::Kind kind = Parameter::Kind::Plain;
    expect("(");
    while (!accept(")")) {
      if (accept("/") || accept(",")) continue;
      Parameter parameter{.kind = accept("**") ? Parameter::Kind::Keywords : kind};
      if (accept("*")) {
        kind = Parameter::Kind::KeywordOnly;
        parameter.kind = Parameter::Kind::Positionals;
        if (sees(",")) continue;
      }
      parameter.name = identifier();
      if (accept(":")) {
        const Token& first = peek();
        skipUntil(",=");
        parameter.annotation = textFrom(first);
      }
      if (accept("=")) parameter.fallback = expression();
      list.push_back(parameter);
    }
  }

  void simpleStatements(Block& block) {
    do {
      const Token& first = peek();
      if (accept("pass") || accept("...")) continue;
      Statement statement = simpleStatement();
      statement.place = placeFrom(first);
      if (statement.kind != Kind::Assign || statement.value != nullptr) block.push_back(std::move(statement));
    } while (accept(";") && !sees(Token::Kind::Newline));
    if (!accept(Token::Kind::Newline)) expected("the end of the line");
  }

  Statement simpleStatement() {
    const Token& first = peek();
    if (sees("import") || sees("from")) return imports();
    if (sees("raise") || sees("del") || sees("global") || sees("nonlocal")) refuse(strf("'{}'", first.text), first);
    if (accept("break")) return {Kind::Break};
    if (accept("continue")) return {Kind::Continue};
    if (accept("return")) {
      const bool isBare = sees(Token::Kind::Newline) || sees(";");
      return {Kind::Return, {}, isBare ? make(NodeKind::None, first) : expressions()};
    }
    if (!accept("assert")) return assignment();
    Statement statement{Kind::Assert, {}, expression()};
    skipUntil(";");
    return statement;
  }

  Statement assignment() {
    const Token& first = peek();
    Statement statement{Kind::Evaluate, {}, expressions()};
    const Node* target = statement.value;
    if (const std::optional<ast::Operator> op = acceptAugmentation()) {
      const Node* value = makeOperation(NodeKind::Binary, *op, first, {target, expressions()});
      return {.kind = Kind::Assign, .value = value, .targets = {target}, .isAugmented = true};
    }
    if (accept(":")) {
      skipUntil("=;");
      return {Kind::Assign, {}, accept("=") ? expressions() : nullptr, {target}};
    }
    while (accept("=")) {
      statement.kind = Kind::Assign;
      statement.targets.push_back(std::exchange(statement.value, expressions()));
    }
    return statement;
  }

  std::string dottedName() {
    std::string name;
    while (sees(".") || sees("...")) name += next().text;
    if (!name.empty() && sees("import")) return name;
    name += identifier();
    while (accept(".")) append(name, ".{}", identifier());
    return name;
  }

  Statement imports() {
    Statement statement{Kind::Imports};
    const std::string origin = accept("from") ? dottedName() : "";
    expect("import");
    const bool isBracketed = accept("(");
    do {
      if (isBracketed && sees(")")) break;
      const std::string name = accept("*") ? "*" : dottedName();
      const std::string top = name.substr(0, name.find('.'));
      const bool hasAlias = accept("as");
      const std::string alias(hasAlias ? identifier() : top);
      statement.imports.push_back(origin.empty() ? Import{hasAlias ? name : top, "", alias}
                                                 : Import{origin, name, alias});
    } while (accept(","));
    if (isBracketed) expect(")");
    return statement;
  }
};

struct Names {
  void addRoots(const ast::Expression& target) {
    if (target.kind == NodeKind::Name) names.push_back(target.name);
    if (target.kind == NodeKind::Subscript && hasContainers) addRoots(target[0]);
    if (target.kind != NodeKind::Tuple && target.kind != NodeKind::Starred) return;
    for (const ast::Expression* item : target.operands) addRoots(*item);
  }

  void add(const Statement& statement) {
    if (statement.kind == Kind::Define) return names.push_back(statement.name);
    // In `del x[0]`, x is only a container.
    if (hasContainers || statement.isClass) names.insert(names.end(), statement.bound.begin(), statement.bound.end());
    if (statement.isClass) return;
    for (const ast::Expression* target : statement.targets) addRoots(*target);
    for (const Import& import : statement.imports) names.emplace_back(import.alias);
    if (const ast::Expression* container = hasContainers ? changedContainer(statement) : nullptr) addRoots(*container);
    for (const Block* block : {&statement.body, &statement.otherwise}) {
      for (const Statement& inner : *block) add(inner);
    }
  }

  bool hasContainers;
  std::vector<std::string_view> names;
};

}  // namespace

std::shared_ptr<const File> parseFile(std::shared_ptr<const SourceText> source) {
  auto file = std::make_shared<File>();
  file->arena.source = frontend::withPlainLines(std::move(source));
  frontend::NameTable names;
  file->statements = Parser(file->arena, names).file();
  return file;
}

const ast::Expression* changedContainer(const Statement& statement) {
  static constexpr std::array<std::string_view, 10> kChanges{"append", "extend", "insert",  "remove", "pop",
                                                             "clear",  "sort",   "reverse", "update", "setdefault"};
  if (statement.kind != Kind::Evaluate || statement.value->kind != NodeKind::Call) return nullptr;
  const ast::Expression& callee = (*statement.value)[0];
  return callee.kind == NodeKind::Attribute && std::ranges::count(kChanges, callee.name) > 0 ? &callee[0] : nullptr;
}

std::vector<std::string_view> namesBoundBy(const Statement& statement) {
  Names found{false};
  found.add(statement);
  return found.names;
}

std::vector<std::string_view> namesSetBy(const Statement& statement) {
  Names found{true};
  found.add(statement);
  return found.names;
}

bool mayJump(const Statement& statement) {
  if (statement.kind == Kind::Break || statement.kind == Kind::Continue) return true;
  if (statement.kind == Kind::Define || statement.isClass) return false;
  const bool isLoop = statement.kind == Kind::For || statement.kind == Kind::While;
  return (!isLoop && std::ranges::any_of(statement.body, mayJump)) || std::ranges::any_of(statement.otherwise, mayJump);
}

}  // namespace tilework::script
