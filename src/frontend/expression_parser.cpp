#include "frontend/expression_parser.h"

#include <algorithm>
#include <array>

#include "frontend/limits.h"
#include "frontend/literals.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using ast::Operator;
using Kind = ast::Expression::Kind;

struct Precedence {
  Operator op;
  int level;
};

constexpr std::array<Precedence, 12> kPrecedences{{
    {Operator::BitOr, 0},
    {Operator::BitXor, 1},
    {Operator::BitAnd, 2},
    {Operator::ShiftLeft, 3},
    {Operator::ShiftRight, 3},
    {Operator::Add, 4},
    {Operator::Sub, 4},
    {Operator::Mul, 5},
    {Operator::TrueDiv, 5},
    {Operator::FloorDiv, 5},
    {Operator::Mod, 5},
    {Operator::MatMul, 5},
}};

bool isReserved(std::string_view word) {
  static constexpr std::array<std::string_view, 12> kWords{"if",  "else", "elif", "for", "while", "in",
                                                           "and", "or",   "is",   "as",  "def",   "return"};
  return std::find(kWords.begin(), kWords.end(), word) != kWords.end();
}

bool isOneOf(const Token& token, std::string_view symbols) {
  return token.kind == Token::Kind::Symbol && token.text.size() == 1 &&
         symbols.find(token.text[0]) != std::string_view::npos;
}

/// Where the f-string field that starts `text` meets one of `stops`, outside brackets and strings.
size_t findInField(std::string_view text, std::string_view stops) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (text.substr(at).starts_with("!=")) continue;
    if (depth == 0 && stops.find(c) != std::string_view::npos) return at;
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') --depth;
    if (c == '\'' || c == '"') at = std::min(text.find(c, at + 1), text.size());
  }
  return text.size();
}

}  // namespace

ExpressionParser::Nesting::Nesting(ExpressionParser& parser) : depth_(parser.depth_) {
  if (++depth_ <= kMaxSyntaxDepth) return;
  const Token& token = parser.peek();
  throw Error(ErrorKind::Limit, "nested-too-deeply", "this code is nested too deeply",
              parser.function_.spanOf({token.line, token.column}));
}

const Token& ExpressionParser::next() {
  const Token& token = peek();
  if (token.kind != Token::Kind::End) ++at_;
  return token;
}

const Token& ExpressionParser::previous() const {
  size_t at = std::max<size_t>(at_, 1) - 1;
  while (at > 0 && tokens_[at].text.empty()) --at;
  return tokens_[at];
}

bool ExpressionParser::accept(std::string_view text) {
  if (!sees(text)) return false;
  next();
  return true;
}

bool ExpressionParser::accept(Token::Kind kind) {
  if (!sees(kind)) return false;
  next();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) expected(strf("'{}'", text));
}

std::string_view ExpressionParser::identifier() {
  if (!sees(Token::Kind::Name) || isReserved(peek().text)) expected("a name");
  const std::string_view name = next().text;
  const bool isAscii = std::ranges::all_of(name, [](char c) { return (c & 0x80) == 0; });
  return isAscii || !names_.normalize ? name : function_.respelledNames.emplace_back(names_.normalize(name));
}

void ExpressionParser::expected(const std::string& what) const {
  const Token& token = peek();
  throw Error(ErrorKind::User, "syntax-error", strf("expected {} here", what),
              function_.spanOf({token.line, token.column, static_cast<int>(token.text.size())}));
}

void ExpressionParser::skipUntil(std::string_view stops) {
  for (int depth = 0; !sees(Token::Kind::Newline) && !sees(Token::Kind::End); next()) {
    if (depth == 0 && (isOneOf(peek(), stops) || isOneOf(peek(), ")]}"))) return;
    if (isOneOf(peek(), "([{")) ++depth;
    if (isOneOf(peek(), ")]}")) --depth;
  }
}

ast::Place ExpressionParser::placeFrom(const Token& first) const {
  return {first.line, first.column, std::max(1, static_cast<int>(textFrom(first).size()))};
}

std::string_view ExpressionParser::textFrom(const Token& first) const {
  return {first.text.begin(), std::max(first.text.begin(), previous().text.end())};
}

int ExpressionParser::slotOf(std::string_view name) {
  const auto [entry, isNew] = names_.slots.try_emplace(name, static_cast<int>(function_.names.size()));
  if (isNew) function_.names.push_back(name);
  return entry->second;
}

ast::Expression* ExpressionParser::make(Kind kind, const Token& first, std::vector<const Node*> operands) {
  Node& node = function_.expressions.emplace_back(Node{kind, placeFrom(first), std::move(operands)});
  node.hasNamed = kind == Kind::Named || std::ranges::any_of(node.operands, &Node::hasNamed);
  return &node;
}

ast::Expression* ExpressionParser::makeOperation(Kind kind, Operator op, const Token& first,
                                                 std::vector<const Node*> operands) {
  Node* node = make(kind, first, std::move(operands));
  node->op = op;
  return node;
}

ast::Expression* ExpressionParser::unsupported(std::string_view what, const Token& first) {
  Node* node = make(Kind::Unsupported, first);
  node->name = what;
  return node;
}

const ast::Expression* ExpressionParser::described(Kind kind, std::string_view what, const Token& first,
                                                   std::vector<const Node*> operands) {
  Node* node = make(kind, first, std::move(operands));
  node->name = what;
  return node;
}

std::optional<Operator> ExpressionParser::acceptAugmentation() {
  const std::string_view text = peek().text;
  if (!sees(Token::Kind::Symbol) || !text.ends_with('=')) return std::nullopt;
  for (int index = 0; index <= static_cast<int>(Operator::MatMul); ++index) {
    const auto op = static_cast<Operator>(index);
    if (text.substr(0, text.size() - 1) == ast::symbolOf(op) && accept(text)) return op;
  }
  return std::nullopt;
}

bool ExpressionParser::seesExpression() const {
  const Token& token = peek();
  if (token.kind == Token::Kind::Symbol) return isOneOf(token, "([{-+~*") || sees("...");
  return !token.text.empty() && !isReserved(token.text);
}

const ast::Expression* ExpressionParser::commaSeparated(Rule item) {
  const Token& first = peek();
  std::vector<const Node*> items{(this->*item)()};
  if (!sees(",")) return items.front();
  while (accept(",") && (seesExpression() || sees(":"))) items.push_back((this->*item)());
  return make(Kind::Tuple, first, std::move(items));
}

const ast::Expression* ExpressionParser::expressions() { return commaSeparated(&ExpressionParser::starred); }

const ast::Expression* ExpressionParser::loopTarget() { return commaSeparated(&ExpressionParser::loopTargetPart); }

const ast::Expression* ExpressionParser::loopTargetPart() { return sees("*") ? starred() : postfix(); }

const ast::Expression* ExpressionParser::starred() {
  const Token& first = peek();
  return accept("*") ? make(Kind::Starred, first, {binary(0)}) : expression();
}

const ast::Expression* ExpressionParser::expression() {
  const Nesting nesting(*this);
  const Token& first = peek();
  if (sees("lambda")) return lambda();
  if (sees(Token::Kind::Name) && peek(1).text == ":=") {
    const Node* name = atom();
    next();
    return make(Kind::Named, first, {name, expression()});
  }
  if (sees("yield") || sees("await")) {
    const std::string_view what = sees("yield") ? "'yield'" : "'await'";
    skipUntil(",:");
    return unsupported(what, first);
  }
  const Node* value = logical(Operator::Or);
  if (!accept("if")) return value;
  const Node* condition = logical(Operator::Or);
  expect("else");
  return make(Kind::Conditional, first, {condition, value, expression()});
}

const ast::Expression* ExpressionParser::logical(Operator op) {
  const Token& first = peek();
  const auto operand = [&] { return op == Operator::Or ? logical(Operator::And) : negation(); };
  const Node* left = operand();
  if (!sees(ast::symbolOf(op))) return left;
  std::vector<const Node*> operands{left};
  while (accept(ast::symbolOf(op))) operands.push_back(operand());
  return makeOperation(Kind::Logical, op, first, std::move(operands));
}

const ast::Expression* ExpressionParser::negation() {
  const Token& first = peek();
  if (!accept("not")) return comparison();
  const Nesting nesting(*this);
  return makeOperation(Kind::Unary, Operator::Not, first, {negation()});
}

std::optional<Operator> ExpressionParser::acceptComparison() {
  if (accept("is")) return accept("not") ? Operator::IsNot : Operator::Is;
  if (sees("not") && peek(1).text == "in") {
    at_ += 2;
    return Operator::NotIn;
  }
  for (const Operator op :
       {Operator::Eq, Operator::Ne, Operator::Lt, Operator::Le, Operator::Gt, Operator::Ge, Operator::In}) {
    if (accept(ast::symbolOf(op))) return op;
  }
  return std::nullopt;
}

// `a < b < c` becomes `a < b and b < c`, with one node for both `b`s, which the evaluator takes as a sign to reuse it.
const ast::Expression* ExpressionParser::comparison() {
  const Token& first = peek();
  const Node* left = binary(0);
  std::vector<const Node*> links;
  while (const std::optional<Operator> op = acceptComparison()) {
    const Node* right = binary(0);
    links.push_back(makeOperation(Kind::Binary, *op, first, {left, right}));
    left = right;
  }
  if (links.size() <= 1) return links.empty() ? left : links.front();
  return makeOperation(Kind::Logical, Operator::And, first, std::move(links));
}

const ast::Expression* ExpressionParser::binary(int weakestLevel) {
  const Token& first = peek();
  const Node* left = unary();
  while (sees(Token::Kind::Symbol)) {
    const auto* found = std::find_if(kPrecedences.begin(), kPrecedences.end(),
                                     [&](const Precedence& entry) { return sees(ast::symbolOf(entry.op)); });
    if (found == kPrecedences.end() || found->level < weakestLevel) break;
    next();
    left = makeOperation(Kind::Binary, found->op, first, {left, binary(found->level + 1)});
  }
  return left;
}

const ast::Expression* ExpressionParser::unary() {
  const Nesting nesting(*this);
  const Token& first = peek();
  for (const Operator op : {Operator::Negate, Operator::Plus, Operator::Invert}) {
    if (accept(ast::symbolOf(op))) return makeOperation(Kind::Unary, op, first, {unary()});
  }
  const Node* base = postfix();
  return accept("**") ? makeOperation(Kind::Binary, Operator::Pow, first, {base, unary()}) : base;
}

const ast::Expression* ExpressionParser::postfix() {
  const Token& first = peek();
  const Node* value = atom();
  while (true) {
    if (accept(".")) {
      const std::string_view name = identifier();
      Node* attribute = make(Kind::Attribute, first, {value});
      attribute->name = name;
      value = attribute;
    } else if (accept("[")) {
      const Node* subscript = commaSeparated(&ExpressionParser::index);
      expect("]");
      value = make(Kind::Subscript, first, {value, subscript});
    } else if (accept("(")) {
      std::vector<const Node*> operands{value};
      while (!accept(")")) {
        operands.push_back(argument());
        if (!sees(")")) expect(",");
      }
      value = make(Kind::Call, first, std::move(operands));
    } else {
      return value;
    }
  }
}

const ast::Expression* ExpressionParser::argument() {
  const Token& first = peek();
  if (accept("**")) return described(Kind::Unpacked, "unpacking keyword arguments", first, {expression()});
  if (peek(1).text != "=") {
    const Node* value = starred();
    return sees("for") ? comprehension(first, value) : value;
  }
  const std::string_view name = identifier();
  next();
  Node* keyword = make(Kind::Keyword, first, {expression()});
  keyword->name = name;
  return keyword;
}

const ast::Expression* ExpressionParser::index() {
  const Token& first = peek();
  const auto bound = [&] { return seesExpression() ? expression() : make(Kind::None, first); };
  const Node* start = sees(":") ? bound() : starred();
  if (!accept(":")) return start;
  const Node* stop = bound();
  accept(":");
  return make(Kind::Slice, first, {start, stop, bound()});
}

const ast::Expression* ExpressionParser::atom() {
  const Token& first = peek();
  if (sees("(") || sees("[")) return display(sees("(") ? ")" : "]");
  if (sees(Token::Kind::String)) return strings();
  if (accept("None")) return make(Kind::None, first);
  if (accept("...")) return unsupported(ast::kEllipsis, first);
  if (sees("{")) return braces();
  if (accept("True") || accept("False") || accept(Token::Kind::Number)) {
    const bool isBool = first.kind == Token::Kind::Name;
    const auto number = isBool ? lang::Literal(first.text == "True") : parseNumber(first.text);
    Node* node = number ? make(Kind::Number, first) : unsupported("this number", first);
    node->number = number;
    return node;
  }
  if (!sees(Token::Kind::Name) || isReserved(first.text)) expected("an expression");
  return variable();
}

const ast::Expression* ExpressionParser::variable() {
  const Token& first = peek();
  const std::string_view name = identifier();
  Node* node = make(Kind::Name, first);
  node->name = name;
  node->slot = slotOf(name);
  return node;
}

const ast::Expression* ExpressionParser::display(std::string_view closing) {
  const Token& first = next();
  std::vector<const Node*> items;
  while (!accept(closing)) {
    items.push_back(starred());
    if (items.size() == 1 && (sees("for") || (closing == ")" && sees(")")))) {
      const Node* only = sees("for") ? comprehension(first, items.front()) : items.front();
      expect(closing);
      return only;
    }
    if (!sees(closing)) expect(",");
  }
  return described(Kind::Tuple, closing == "]" ? "a list" : "", first, std::move(items));
}

const ast::Expression* ExpressionParser::braces() {
  const Token& first = next();
  std::vector<const Node*> items;
  bool hasPairs = sees("}");
  while (!accept("}")) {
    const Token& start = peek();
    const Node* item = sees("**") ? argument() : starred();
    hasPairs |= item->kind == Kind::Unpacked || sees(":");
    if (accept(":")) item = make(Kind::Tuple, start, {item, expression()});
    items.push_back(sees("for") ? make(Kind::Starred, start, {comprehension(start, item)}) : item);
    if (!sees("}")) expect(",");
  }
  return described(hasPairs ? Kind::Dict : Kind::Set, "a dict or a set", first, std::move(items));
}

const ast::Expression* ExpressionParser::lambda() {
  const Token& first = next();
  std::vector<const Node*> operands;
  while (!accept(":")) {
    if (accept(",") || accept("/") || (peek(1).text == "," && accept("*"))) continue;
    operands.push_back(argument());
  }
  operands.insert(operands.begin(), expression());
  return described(Kind::Lambda, "a lambda", first, std::move(operands));
}

// A second loop is a comprehension of its own, whose items are spliced into the first's.
const ast::Expression* ExpressionParser::comprehension(const Token& first, const Node* item) {
  const Nesting nesting(*this);
  expect("for");
  std::vector<const Node*> operands{item, loopTarget()};
  expect("in");
  operands.push_back(logical(Operator::Or));
  while (accept("if")) operands.push_back(logical(Operator::Or));
  if (sees("for")) operands[0] = make(Kind::Starred, first, {comprehension(first, item)});
  return make(Kind::Comprehension, first, std::move(operands));
}

const ast::Expression* ExpressionParser::strings() {
  const Token& first = peek();
  std::vector<const Node*> parts;
  while (sees(Token::Kind::String)) {
    const Token& token = next();
    addFormattedParts(token, StringToken(token.text).body, parts);
  }
  const bool isPlain = parts.size() == 1 && parts.front()->kind == Kind::String;
  return isPlain ? parts.front() : make(Kind::Formatted, first, std::move(parts));
}

void ExpressionParser::addFormattedParts(const Token& token, std::string_view rest, std::vector<const Node*>& parts) {
  const StringToken string(token.text);
  if (string.namesCharacter()) return parts.push_back(unsupported("'\\N' in a string", token));
  const auto addText = [&](std::string_view text) {
    Node* node = make(Kind::String, token);
    node->string = string.decode(text);
    parts.push_back(node);
  };
  while (string.isFormatted && rest.find_first_of("{}") != std::string_view::npos) {
    const size_t brace = rest.find_first_of("{}");
    const bool isDoubled = brace + 1 < rest.size() && rest[brace + 1] == rest[brace];
    addText(rest.substr(0, isDoubled ? brace + 1 : brace));
    rest.remove_prefix(brace + (isDoubled ? 2 : 1));
    if (isDoubled) continue;
    const size_t end = findInField(rest, "}");
    parts.push_back(field(token, rest.substr(0, end)));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  addText(rest);
}

// A field is `value=!conversion:format`, of which only the value is required.
const ast::Expression* ExpressionParser::field(const Token& token, std::string_view text) {
  const std::string_view code = text.substr(0, findInField(text, "!:"));
  const int column = token.column + static_cast<int>(code.data() - token.text.data());
  ExpressionParser inner(function_, names_, tokenizeExpression(code, function_.spanOf({token.line, column})),
                         depth_ + 1);
  const Node* value = inner.expressions();
  Node* node = make(Kind::Field, token, {value});
  if (inner.sees("=")) node->name = code;
  node->string = text.substr(code.size());
  if (node->string.find('{') == std::string::npos) return node;
  const Nesting nesting(*this);
  std::vector<const Node*> parts;
  addFormattedParts(token, text.substr(code.size()), parts);
  node->operands.push_back(make(Kind::Formatted, token, std::move(parts)));
  return node;
}

}  // namespace tilework::frontend
