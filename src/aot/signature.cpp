#include "aot/signature.h"

#include <algorithm>
#include <array>
#include <deque>

#include "frontend/attributes.h"
#include "runtime/translation.h"
#include "script/interpreter.h"
#include "script/language.h"

namespace tilework::aot {
namespace {

using frontend::Object;
using lang::DType;

constexpr std::string_view kDescriptor = "tensordesc<";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\n") + 1);
}

/// Takes off the front of `text` what precedes the first of `stops`.
std::string_view takeUntil(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return trimmed(taken);
}

/// One of the signature's items: a run-time value if it has a `type`, and otherwise a constant.
struct Item {
  std::string name;
  std::string text;
  std::optional<frontend::Argument> type;
  Leaf leaf;
  Object constant;
};

[[noreturn]] void refuse(const Item& item, const std::string& why) {
  userError("bad-signature", "in '{}', {}", item.text, why);
}

Object evaluate(script::Program& program, const std::string& text) {
  script::Interpreter interpreter(program);
  const script::Site site{parseExpression(text, "<signature>"),
                          std::make_shared<script::Scope>(script::Scope{program.globals()})};
  site.scope->names["tl"] = frontend::attribute(*interpreter.context, script::languagePackage(), "language");
  return interpreter.evaluate(*site.file->statements.front().value, site);
}

std::string_view takeBracketed(const Item& item, std::string_view& text) {
  const size_t end = text.find(']');
  if (end == std::string_view::npos) refuse(item, "a '[' is not closed");
  const std::string_view inside = text.substr(1, end - 1);
  text.remove_prefix(end + 1);
  return inside;
}

void readPromises(Item& item, std::string_view rest) {
  const DType type = item.leaf.type;
  if (rest.starts_with('[') && type.isPointer()) item.leaf.count = trimmed(takeBracketed(item, rest));
  for (rest = trimmed(rest); rest.starts_with(':');) {
    rest.remove_prefix(1);
    const std::string word(takeUntil(rest, ":"));
    if (word == "noalias" && type.isPointer()) {
      item.leaf.promise.isApart = true;
    } else if (word == "1" && type.isInt()) {
      item.leaf.promise.isOne = true;
    } else if (!type.isFloat() && (word == "2" || word == "4" || word == "8" || word == "16")) {
      item.leaf.promise.divisor = std::stoi(word);
    } else {
      refuse(item,
             strf("':{}' means nothing; a pointer may have :noalias, an integer :1, and both :2, :4, :8 or :16", word));
    }
  }
  if (!rest.empty()) refuse(item, strf("'{}' cannot follow this type", rest));
}

void readDescriptor(Item& item, script::Program& program, std::string_view rest) {
  rest.remove_prefix(kDescriptor.size());
  const std::optional<DType> element = DType::parse(takeUntil(rest, "["));
  if (!element || rest.empty()) refuse(item, "a descriptor is written as tensordesc<fp16[64, 64]>");
  ir::Shape block;
  for (const std::string& extent : splitAtCommas(takeBracketed(item, rest))) {
    const Object value = evaluate(program, extent);
    const auto* number = value.as<lang::Literal>();
    if (number == nullptr || number->kind != lang::NumberKind::Int || !number->fits(DType::Int32))
      refuse(item, "a block's extents are integers");
    block.push_back(static_cast<int>(number->integer));
  }
  if (!rest.starts_with('>') || block.empty()) refuse(item, "a descriptor is written as tensordesc<fp16[64, 64]>");
  item.type = frontend::Argument::descriptor(*element, block);
  item.leaf.type = element->pointer();
  readPromises(item, rest.substr(1));
}

/// Such as `i23` or `float33`, unless the file has a constant of that name.
bool isMisspeltType(const script::Program& program, std::string_view word) {
  static constexpr std::array<std::string_view, 9> kKinds{"i", "u", "f", "fp", "bf", "int", "uint", "float", "bfloat"};
  const size_t digit = word.find_first_of("0123456789");
  word = word.substr(0, word.find_first_of(" +-*/%(.<>=!"));
  return digit < word.size() && std::ranges::count(kKinds, word.substr(0, digit)) > 0 &&
         program.globals()->find(word) == nullptr;
}

Item parseItem(script::Program& program, const std::string& text) {
  Item item{.text = text};
  std::string_view rest = text;
  if (const size_t equals = rest.find_first_of("=([\"'<>!");
      equals != std::string_view::npos && rest[equals] == '=' && !rest.substr(equals).starts_with("==")) {
    item.name = takeUntil(rest, "=");
    rest = trimmed(rest.substr(1));
  }
  const std::string value(rest);
  if (rest.starts_with(kDescriptor)) {
    readDescriptor(item, program, rest);
  } else if (const std::optional<DType> type = DType::parse(takeUntil(rest, "[:"))) {
    item.type = frontend::Argument::value(*type);
    item.leaf.type = *type;
    readPromises(item, rest);
  } else if (value.starts_with('*') || (!rest.empty() && rest[0] == ':') || isMisspeltType(program, value)) {
    refuse(item, "there is no such type; types are written as i32, u8, fp32, bf16 or *fp16");
  } else {
    item.constant = evaluate(program, value);
  }
  if (item.leaf.type.isPointer()) item.leaf.promise.element = item.leaf.type.pointee().scalar();
  return item;
}

void addRunTime(Signature& signature, const api::Parameter& parameter, const Item& item) {
  if (parameter.isConstant())
    refuse(item, strf("'{}' is a constexpr and needs a value; a dtype is written as tl.float16", parameter.name));
  if (parameter.type && *parameter.type != item.leaf.type)
    refuse(item, strf("'{}' is annotated {}", parameter.name, parameter.type->name()));
  signature.arguments.push_back(*item.type);
  signature.leaves.emplace_back(item.leaf).name = parameter.name;
  const size_t rank = item.type->blockShape.size();
  for (size_t axis = 0; axis < rank; ++axis)
    signature.leaves.push_back({strf("{}_shape{}", parameter.name, axis), DType::Int32});
  for (size_t axis = 0; axis < rank; ++axis)
    signature.leaves.push_back({strf("{}_stride{}", parameter.name, axis), DType::Int64, {.isOne = axis + 1 == rank}});
}

}  // namespace

std::vector<std::string> splitAtCommas(std::string_view text) {
  std::vector<std::string> parts;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\'' || letter == '"') at = std::min(text.find(letter, at + 1), text.size());
    depth += letter == '(' || letter == '[' ? 1 : letter == ')' || letter == ']' ? -1 : 0;
    if (letter != ',' || depth > 0) continue;
    parts.emplace_back(trimmed(text.substr(start, at - start)));
    start = at + 1;
  }
  if (!trimmed(text.substr(start)).empty()) parts.emplace_back(trimmed(text.substr(start)));
  return parts;
}

std::shared_ptr<const script::File> parseExpression(const std::string& text, const char* what) {
  auto file = script::parseFile(std::make_shared<const SourceText>(SourceText{what, text}));
  const script::Block& statements = file->statements;
  if (statements.size() != 1 || statements.front().kind != script::Statement::Kind::Evaluate) {
    userError("bad-signature", "'{}' is no expression", text);
  }
  return file;
}

ir::Function Signature::translate(const runtime::Backend& backend) const {
  return source->translate(
      arguments, runtime::frontendOptions(backend, options.numWarps, debug, runtime::Settings::fromEnvironment()));
}

Signature parseSignature(const api::Kernel& kernel, std::string_view text) {
  const api::Source& source = kernel.source();
  std::deque<Item> items;
  std::vector<tw_argument> arguments;
  for (const std::string& part : splitAtCommas(text)) {
    const Item& item = items.emplace_back(parseItem(*source.program, part));
    arguments.push_back(item.type ? tw_argument{.kind = TW_TYPE, .type = TW_INT32} : api::argumentFor(item.constant));
    if (!item.name.empty()) arguments.back().name = item.name.c_str();
  }
  api::Call call(source, arguments);
  if (const api::Constants* config = kernel.firstConfig()) {
    for (const api::Constants::Entry& entry : config->entries()) call.set(entry, false);
  }
  Signature signature{.source = &source, .options = optionsOf(call), .debug = asksForDebug(call)};
  for (size_t i = 0; i < source.parameters.size(); ++i) {
    const api::Parameter& parameter = source.parameters[i];
    if (const tw_argument* given = call.parameter(i); given != nullptr && given->kind == TW_TYPE) {
      addRunTime(signature, parameter, items[given - arguments.data()]);
      continue;
    }
    const std::optional<Object> value = call.valueOf({static_cast<int>(i)});
    if (!value)
      userError("missing-argument", "the signature of {} needs a type or a value for '{}'", source.name,
                parameter.name);
    signature.arguments.push_back(frontend::Argument::constant(*value));
    signature.constants[parameter.name] = *value;
  }
  return signature;
}

}  // namespace tilework::aot
