#include "ptx/parser.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

#include "ptx/lexer.h"
#include "support/format.h"

namespace tilework::ptx {
namespace {

using Kind = Token::Kind;

constexpr int kMaxNesting = 64;

bool isSpace(std::string_view word) {
  return word == ".reg" || word == ".param" || word == ".shared" || word == ".local" || word == ".global" ||
         word == ".const";
}

/// The size of ".b32", ".f16x2" and the like; 0 for a word that is no type.
int bytesOfType(std::string_view word) {
  if (word == ".pred" || word.ends_with("8")) return word == ".b128" ? 16 : 1;
  if (word.ends_with("16")) return 2;
  if (word.ends_with("32") || word.ends_with("16x2")) return 4;
  return word.ends_with("64") ? 8 : 0;
}

template <typename Number, typename... Base>
bool readsAs(std::string_view digits, Number& value, Base... base) {
  const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), value, base...);
  return result.ec == std::errc() && result.ptr == digits.data() + digits.size();
}

std::optional<Operand> readNumber(std::string_view text) {
  Operand number{.kind = Operand::Kind::Integer};
  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '\0';
  if (text.ends_with('U')) text.remove_suffix(1);
  bool valid = false;
  if (prefix == 'f' || prefix == 'd' || prefix == 'x' || prefix == 'b') {
    if (prefix == 'f') number.kind = Operand::Kind::Float32;
    if (prefix == 'd') number.kind = Operand::Kind::Float64;
    valid = readsAs(text.substr(2), number.bits, prefix == 'b' ? 2 : 16);
  } else if (text.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    valid = readsAs(text, value);
    number = {.kind = Operand::Kind::Float64, .bits = std::bit_cast<uint64_t>(value)};
  } else {
    valid = readsAs(text, number.bits, text[0] == '0' ? 8 : 10);
  }
  return valid ? std::optional(number) : std::nullopt;
}

class Parser {
 public:
  explicit Parser(std::string_view text)
      : module_{.source = std::make_shared<SourceText>(SourceText{"<ptx>", std::string(text)})},
        lexer_(module_.source) {}

  Module run() {
    while (peek().kind != Kind::End) topLevel();
    return std::move(module_);
  }

 private:
  const Token& peek() const { return lexer_.peek(); }

  bool accept(std::string_view text) {
    if (peek().text != text) return false;
    lexer_.next();
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    const std::string found = peek().kind == Kind::End ? "the end" : strf("'{}'", peek().text);
    lexer_.reject(peek(), strf("expected {}, found {}", what, found));
  }

  void expect(std::string_view text) {
    if (!accept(text)) expected(strf("'{}'", text));
  }

  Token expect(Kind kind, std::string_view what) {
    if (peek().kind != kind) expected(what);
    return lexer_.next();
  }

  void skipRestOfLine(int line) {
    while (peek().kind != Kind::End && peek().line == line) lexer_.next();
  }

  void skipPast(std::string_view text) {
    while (peek().kind != Kind::End && peek().text != text) lexer_.next();
    expect(text);
  }

  Operand number() {
    const bool negative = accept("-");
    const Token token = expect(Kind::Number, "a number");
    std::optional<Operand> value = readNumber(token.text);
    if (!value) lexer_.reject(token, strf("'{}' is not a number", token.text));
    if (!negative) return *value;
    if (value->kind == Operand::Kind::Integer) {
      value->bits = 0 - value->bits;
    } else {
      value->bits ^= uint64_t{1} << (value->kind == Operand::Kind::Float32 ? 31 : 63);
    }
    return *value;
  }

  int smallNumber() { return static_cast<int>(number().bits); }

  void topLevel() {
    const int line = peek().line;
    if (accept(".visible") || accept(".extern") || accept(".weak")) return;
    if (accept(".version") || accept(".target") || accept(".address_size")) {
      skipRestOfLine(line);
    } else if (accept(".file")) {
      file(line);
    } else if (accept(".section")) {
      skipPast("}");
    } else if (accept(".pragma")) {
      skipPast(";");
    } else if (peek().text == ".entry" || peek().text == ".func") {
      function();
    } else if (isSpace(peek().text)) {
      for (Variable& variable : declarations()) module_.variables.push_back(std::move(variable));
    } else {
      expected("a directive");
    }
  }

  void file(int line) {
    std::string& path = module_.files[smallNumber()];
    const std::string_view quoted = expect(Kind::String, "a path").text;
    for (size_t i = 1; i + 1 < quoted.size(); ++i) path += quoted[quoted[i] == '\\' ? ++i : i];
    skipRestOfLine(line);
  }

  /// The space, alignment and type that start a declaration.
  Variable attributes() {
    if (!isSpace(peek().text)) expected("a state space");
    Variable variable{.space = lexer_.next().text.substr(1)};
    bool describesPointee = false;
    while (peek().kind == Kind::Directive) {
      const Token word = lexer_.next();
      if (word.text == ".align") {
        const int alignment = smallNumber();
        if (!describesPointee) variable.alignment = alignment;
      } else if (word.text == ".ptr" || isSpace(word.text)) {
        describesPointee = true;
      } else {
        variable.isPredicate = word.text == ".pred";
        variable.elementBytes = bytesOfType(word.text);
        if (variable.elementBytes == 0) lexer_.reject(word, strf("'{}' is not a scalar type", word.text));
      }
    }
    if (variable.elementBytes == 0) expected("a type");
    variable.alignment = std::max(variable.alignment, variable.elementBytes);
    return variable;
  }

  Variable declarator(Variable variable) {
    variable.name = expect(Kind::Word, "a name").text;
    if (accept("<")) {
      variable.rangeSize = smallNumber();
      expect(">");
    }
    while (accept("[")) {
      variable.elements *= peek().text == "]" ? 0 : number().bits;
      expect("]");
    }
    if (accept("=")) {
      const bool braced = accept("{");
      do {
        variable.initializer.push_back(number().bits);
      } while (braced && accept(","));
      if (braced) expect("}");
      variable.elements = std::max<uint64_t>(variable.elements, variable.initializer.size());
    }
    return variable;
  }

  std::vector<Variable> declarations() {
    const Variable common = attributes();
    std::vector<Variable> variables;
    do {
      variables.push_back(declarator(common));
    } while (accept(","));
    expect(";");
    return variables;
  }

  std::vector<Variable> parameterList() {
    std::vector<Variable> parameters;
    if (!accept("(") || accept(")")) return parameters;
    do {
      parameters.push_back(declarator(attributes()));
    } while (accept(","));
    expect(")");
    return parameters;
  }

  void function() {
    Function& fn = module_.functions.emplace_back();
    fn.isEntry = lexer_.next().text == ".entry";
    if (!fn.isEntry) parameterList();
    fn.name = expect(Kind::Word, "a function's name").text;
    fn.parameters = parameterList();
    while (peek().kind == Kind::Directive) {
      std::vector<uint64_t>& values = fn.directives[lexer_.next().text.substr(1)];
      while (peek().kind == Kind::Number || accept(",")) values.push_back(number().bits);
    }
    origin_ = {};
    if (!accept(";")) body(fn);
  }

  void body(Function& fn) {
    expect("{");
    fn.scopes.emplace_back();
    for (int scope = 0; scope >= 0;) {
      if (accept("{")) {
        fn.scopes.push_back({.parent = scope});
        scope = static_cast<int>(fn.scopes.size()) - 1;
      } else if (accept("}")) {
        scope = fn.scopes[scope].parent;
      } else {
        statement(fn, scope);
      }
    }
  }

  void statement(Function& fn, int scope) {
    const Token first = peek();
    if (accept(";")) return;
    if (accept(".loc")) {
      origin_ = {smallNumber(), smallNumber(), smallNumber()};
      skipRestOfLine(first.line);
    } else if (accept(".pragma")) {
      skipPast(";");
    } else if (isSpace(first.text)) {
      for (const Variable& variable : declarations()) {
        auto& known = variable.rangeSize == 0 ? fn.scopes[scope].variables : fn.scopes[scope].ranges;
        if (!known.emplace(variable.name, variable).second) {
          lexer_.reject(first, strf("'{}' is declared twice", variable.name));
        }
      }
    } else {
      labelOrInstruction(fn, scope);
    }
  }

  void labelOrInstruction(Function& fn, int scope) {
    const Token first = peek();
    Instruction instruction{.scope = scope, .line = first.line, .origin = origin_};
    if (accept("@")) instruction.guard = name();
    std::string_view word = expect(Kind::Word, "an instruction").text;
    if (!instruction.guard && accept(":")) {
      if (!fn.scopes[scope].labels.emplace(word, fn.instructions.size()).second) {
        lexer_.reject(first, strf("the label '{}' is defined twice", word));
      }
      return;
    }
    instruction.opcode = word.substr(0, word.find('.'));
    for (size_t dot = word.find('.'); dot != std::string_view::npos; dot = word.find('.')) {
      word.remove_prefix(dot + 1);
      instruction.modifiers.push_back(word.substr(0, word.find('.')));
    }
    instruction.operands = operandsBefore(";", 0);
    instruction.text = {first.text.begin(), lexer_.next().text.end()};
    fn.instructions.push_back(std::move(instruction));
  }

  std::vector<Operand> operandsBefore(std::string_view closer, int depth) {
    if (depth > kMaxNesting) lexer_.reject(peek(), "operands are nested too deeply");
    std::vector<Operand> operands;
    while (peek().text != closer) {
      if (!operands.empty() && !accept(",")) expected(strf("',' or '{}'", closer));
      operands.push_back(operand(depth));
    }
    return operands;
  }

  Operand bracketed(Operand::Kind kind, std::string_view closer, int depth) {
    Operand group{.kind = kind, .elements = operandsBefore(closer, depth + 1)};
    lexer_.next();
    return group;
  }

  Operand name() {
    const bool negated = accept("!");
    return {.negated = negated, .name = expect(Kind::Word, "an operand").text};
  }

  Operand operand(int depth) {
    if (accept("[")) return bracketed(Operand::Kind::Address, "]", depth);
    if (accept("{")) return bracketed(Operand::Kind::Vector, "}", depth);
    if (accept("(")) return bracketed(Operand::Kind::List, ")", depth);
    Operand first = peek().kind == Kind::Number || peek().text == "-" ? number() : name();
    if (accept("|")) return {.kind = Operand::Kind::Pair, .elements = {first, name()}};
    while (accept("+") || peek().text == "-") first.bits += number().bits;
    return first;
  }

  Module module_;
  Lexer lexer_;
  Origin origin_;
};

}  // namespace

Module parse(std::string_view text) { return Parser(text).run(); }

}  // namespace tilework::ptx
