#include "ir/parser.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "ir/spelling.h"
#include "support/error.h"

namespace tilework::ir {
namespace {

constexpr int kMaxNesting = 200;

bool isWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '-' || c == '+';
}

/// Hands out the tokens of a text, skipping blanks and comments. The end of a line is a token.
class Scanner {
 public:
  Scanner(std::string_view text, const std::string& path)
      : source_(std::make_shared<SourceText>(SourceText{path, std::string(text)})), text_(source_->text) {}

  /// The next token's first character, or 0 at the end.
  char peek() {
    while (at_ < text_.size() && (text_[at_] == ' ' || text_[at_] == '\t' || text_[at_] == '\r')) ++at_;
    if (text_.substr(at_).starts_with("//")) at_ = std::min(text_.size(), text_.find('\n', at_));
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool atEnd() { return peek() == '\0' && at_ == text_.size(); }

  bool accept(char c) {
    if (peek() != c) return false;
    mark(1);
    if (c == '\n') {
      ++line_;
      lineStart_ = at_;
    }
    return true;
  }

  void expect(char c) {
    if (!accept(c)) expected(c == '\n' ? "the end of the line" : strf("'{}'", c));
  }

  void skipLines() {
    while (accept('\n')) {
    }
  }

  std::string_view peekWord() {
    peek();
    size_t end = at_;
    while (end < text_.size() && isWordCharacter(text_[end])) ++end;
    return text_.substr(at_, end - at_);
  }

  bool accept(std::string_view keyword) {
    if (peekWord() != keyword) return false;
    mark(keyword.size());
    return true;
  }

  std::string_view word(std::string_view what) {
    const std::string_view found = peekWord();
    if (found.empty()) expected(what);
    mark(found.size());
    return found;
  }

  template <typename T>
  T number() {
    const std::string_view digits = word("a number");
    T value{};
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{} || end != digits.data() + digits.size()) reject("'{}' is not a valid number", digits);
    return value;
  }

  std::string string() {
    expect('"');
    std::string out;
    for (char c = stringCharacter(); c != '"'; c = stringCharacter()) out += c == '\\' ? escaped() : c;
    return out;
  }

  /// The last token taken.
  SourceSpan span() const { return {source_, tokenLine_, tokenColumn_, tokenLength_}; }

  template <typename... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> pattern, Args&&... args) const {
    throw Error(ErrorKind::User, "ir-syntax", strf(pattern, std::forward<Args>(args)...), span());
  }

  [[noreturn]] void expected(std::string_view what) {
    peek();
    mark(0);
    reject("expected {}", what);
  }

 private:
  void mark(size_t length) {
    tokenLine_ = line_;
    tokenColumn_ = static_cast<int>(at_ - lineStart_);
    tokenLength_ = static_cast<int>(length);
    at_ += length;
  }

  char stringCharacter() {
    if (at_ == text_.size() || text_[at_] == '\n') reject("the string does not end");
    return text_[at_++];
  }

  char escaped() {
    const char c = stringCharacter();
    if (c == 'n') return '\n';
    if (c != 'x') return c;
    const std::string digits{stringCharacter(), stringCharacter()};
    const auto byte = readConstant(Scalar::I8, "0x" + digits);
    if (!byte) reject("\\x{} is not a byte", digits);
    return static_cast<char>(*byte);
  }

  std::shared_ptr<const SourceText> source_;
  std::string_view text_;
  size_t at_ = 0;
  size_t lineStart_ = 0;
  int line_ = 1;
  int tokenLine_ = 1;
  int tokenColumn_ = 0;
  int tokenLength_ = 1;
};

class Parser {
 public:
  Parser(std::string_view text, const std::string& path, bool locateInText)
      : in_(text, path), locateInText_(locateInText) {}

  Function function() {
    in_.skipLines();
    if (!in_.accept("kernel")) in_.expected("'kernel'");
    fn_.name = in_.string();
    in_.expect('(');
    if (in_.peek() != ')') list([&] { parameter(); });
    in_.expect(')');
    block(Function::bodyId());
    in_.skipLines();
    if (!in_.atEnd()) in_.expected("the end of the text");
    return std::move(fn_);
  }

 private:
  /// One or more items with commas between them.
  void list(const std::function<void()>& item) {
    item();
    while (in_.accept(',')) {
      in_.skipLines();
      item();
    }
  }

  std::string_view name() {
    in_.expect('%');
    return in_.word("a value's name");
  }

  void define(std::string_view name, Value value) {
    if (!values_.emplace(name, value).second) in_.reject("%{} is already defined", name);
    scope_.push_back(name);
  }

  Values uses() {
    Values values;
    if (in_.peek() != '%') return values;
    list([&] {
      const std::string_view used = name();
      const auto found = values_.find(used);
      if (found == values_.end()) in_.reject("%{} is not defined here", used);
      values.push_back(found->second);
    });
    return values;
  }

  Type type() {
    const std::string_view word = in_.word("a type");
    Type type{Scalar::I1};
    while (nameOf(type.element) != word) {
      if (type.element == Scalar::Ptr) in_.reject("there is no type '{}'", word);
      type.element = static_cast<Scalar>(static_cast<int>(type.element) + 1);
    }
    if (in_.accept('[')) {
      list([&] { type.shape.push_back(in_.number<int>()); });
      in_.expect(']');
    }
    return type;
  }

  void argument(RegionId region) {
    const std::string_view defined = name();
    in_.expect(':');
    define(defined, fn_.addArgument(region, type()));
  }

  void parameter() {
    argument(Function::bodyId());
    Parameter& parameter = fn_.parameters.emplace_back();
    const auto setting = [&](std::string_view key, int& value) {
      if (!in_.accept(key)) return;
      in_.expect('=');
      value = in_.number<int>();
    };
    if (in_.peek() == '"') parameter.name = in_.string();
    setting("divisor", parameter.divisor);
    parameter.nonNegative = in_.accept("non_negative");
    setting("alias", parameter.aliasClass);
  }

  void block(RegionId region) {
    in_.expect('{');
    if (++nesting_ > kMaxNesting) in_.reject("regions nest more than {} deep", kMaxNesting);
    for (in_.skipLines(); in_.peek() != '}' && in_.peekWord() != "yield"; in_.skipLines()) {
      fn_[region].ops.push_back(op());
    }
    if (in_.accept("yield")) fn_[region].yields = uses();
    in_.skipLines();
    in_.expect('}');
    --nesting_;
  }

  RegionId region() {
    const RegionId made = fn_.addRegion();
    const size_t outer = scope_.size();
    if (in_.accept('(')) {
      list([&] { argument(made); });
      in_.expect(')');
    }
    block(made);
    for (; scope_.size() > outer; scope_.pop_back()) values_.erase(scope_.back());
    return made;
  }

  Opcode opcode() {
    const std::string_view word = in_.word("an op");
    for (int i = 0; i < opcodeCount(); ++i) {
      if (infoOf(static_cast<Opcode>(i)).name == word) return static_cast<Opcode>(i);
    }
    in_.reject("there is no op '{}'", word);
  }

  int64_t attributeValue(const AttributeSpec& spec) {
    for (size_t i = 0; i < spec.words.size(); ++i) {
      if (in_.accept(spec.words[i])) return static_cast<int64_t>(i);
    }
    return in_.number<int64_t>();
  }

  void attribute(Op& op) {
    const auto& specs = attributesOf(op.code);
    const std::string_view key = in_.word("an attribute");
    const auto spec = std::find_if(specs.begin(), specs.end(), [&](const auto& each) { return each.name == key; });
    if (spec == specs.end() && key != kExtraAttributes) in_.reject("{} has no '{}'", infoOf(op.code).name, key);
    const size_t index = spec - specs.begin();
    in_.expect('=');
    if (spec == specs.end() || spec->takesRest) {
      op.attrs.resize(index);
      in_.expect('[');
      list([&] { op.attrs.push_back(in_.number<int64_t>()); });
      in_.expect(']');
    } else {
      op.attrs.resize(std::max(op.attrs.size(), index + 1));
      op.attrs[index] = attributeValue(*spec);
    }
  }

  void attributes(Op& op) {
    for (const AttributeSpec& spec : attributesOf(op.code)) {
      if (isPortable(op.code) && !spec.takesRest) op.attrs.push_back(0);
    }
    while (!in_.peekWord().empty() && in_.peekWord() != "at") attribute(op);
  }

  Location location() {
    if (in_.peek() == '"') {
      file_ = std::make_shared<SourceText>(SourceText{in_.string()});
      in_.expect(':');
    }
    if (!file_) in_.expected("a file name");
    SourceSpan span{file_, in_.number<int>()};
    in_.expect(':');
    span.column = in_.number<int>();
    in_.expect(':');
    span.length = in_.number<int>();
    return fn_.addLocation(std::move(span));
  }

  void resultTypes(OpId id, size_t count) {
    if (in_.accept(':')) list([&] { fn_.addResult(id, type()); });
    if (fn_[id].results.size() != count) in_.reject("{} results have {} types", count, fn_[id].results.size());
  }

  int64_t constant(const Op& op, std::string_view literal) {
    const auto bits = op.results.empty() ? std::nullopt : readConstant(fn_.element(op.result()), literal);
    if (!bits) in_.reject("'{}' is not a constant of this type", literal);
    return static_cast<int64_t>(*bits);
  }

  OpId op() {
    std::vector<std::string_view> results;
    if (in_.peek() == '%') {
      list([&] { results.push_back(name()); });
      in_.expect('=');
    }
    const OpId id = fn_.addOp({opcode()});
    Op& op = fn_[id];
    if (locateInText_) op.location = fn_.addLocation(in_.span());
    op.operands = uses();
    const std::string_view literal = op.code == Opcode::Const ? in_.word("a constant") : "";
    attributes(op);
    if (in_.peek() == '"') op.text = in_.string();
    resultTypes(id, results.size());
    if (op.code == Opcode::Const) op.attrs = {constant(op, literal)};
    if (in_.accept("at")) op.location = location();
    while (in_.peek() == '(' || in_.peek() == '{') op.regions.push_back(region());
    for (size_t i = 0; i < results.size(); ++i) define(results[i], op.results[i]);
    in_.expect('\n');
    return id;
  }

  Scanner in_;
  bool locateInText_;
  Function fn_;
  std::map<std::string_view, Value> values_;
  std::vector<std::string_view> scope_;
  std::shared_ptr<const SourceText> file_;
  int nesting_ = 0;
};

}  // namespace

Function parse(std::string_view text, const std::string& path, bool locateInText) {
  return Parser(text, path, locateInText).function();
}

}  // namespace tilework::ir
