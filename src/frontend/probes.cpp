// `print` and `breakpoint` for a kernel that is interpreted beside Python, which gets the values when they exist.
//
// A probe's text is JSON: {"print": [items], "options": {name: item}} or {"breakpoint": {name: item}, "function":
// name}. An item is a constant, a list for a tuple, {"tile": n, "dtype": name, "shape": [extents]} for the nth value
// that is marked as shown, or {"parts": [[item, format]]} for an f-string.
#include <cmath>

#include "frontend/builtins.h"
#include "frontend/evaluator.h"
#include "lang/marks.h"

namespace tilework::frontend {
namespace {

using Kind = ast::Expression::Kind;

std::string jsonString(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    const bool isPlain = static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\';
    out += isPlain ? std::string(1, c) : strf("\\u{:04x}", static_cast<int>(c));
  }
  return out + '"';
}

std::string jsonNumber(const lang::Literal& number) {
  if (number.kind == lang::NumberKind::Bool) return number.integer != 0 ? "true" : "false";
  if (number.kind == lang::NumberKind::Int) return lang::toString(number.integer);
  if (std::isnan(number.real)) return "NaN";
  if (std::isinf(number.real)) return number.real > 0 ? "Infinity" : "-Infinity";
  return strf("{:.17e}", number.real);
}

class Probe {
 public:
  explicit Probe(ir::Builder& b) : b_(b) {}

  std::string item(const Object& object) {
    if (const auto* number = object.as<lang::Literal>()) return jsonNumber(*number);
    if (const auto* tuple = object.as<Tuple>()) {
      return strf("[{}]", join(tuple->items, ", ", [&](const Object& part) { return item(part); }));
    }
    if (const auto* tile = object.as<lang::Tile>()) {
      shown_.push_back(tile->id);
      return strf(R"({{"tile": {}, "dtype": "{}", "shape": [{}]}})", shown_.size() - 1, tile->dtype.name(),
                  join(tile->shape, ", "));
    }
    return object.is<None>() ? "null" : jsonString(toString(object));
  }

  void emit(const std::string& json) {
    for (const ir::Value value : shown_) {
      b_.fn[b_.create(ir::Opcode::Hint, {value}, {b_.fn.type(value)}, {0, 1, 1, 1})].text = lang::marks::kShown;
    }
    b_.fn[b_.create(ir::Opcode::Print, {})].text = std::string(lang::marks::kProbe) + json;
  }

 private:
  ir::Builder& b_;
  ir::Values shown_;
};

}  // namespace

bool Evaluator::evaluateProbe(const ast::Expression& expression, const Object& callee) {
  const Builtin* builtin = callee.as<Builtin>();
  if (builtin == nullptr || (builtin->name != "print" && builtin->name != "breakpoint")) return false;
  Probe probe(b);
  std::vector<std::string> items;
  if (builtin->name == "breakpoint") {
    const ast::Function& function = frame_->syntax();
    for (size_t slot = 0; slot < function.names.size(); ++slot) {
      const Object& value = frame_->flow.variables[slot];
      if (!value.is<Unbound>()) items.push_back(strf("{}: {}", jsonString(function.names[slot]), probe.item(value)));
    }
    moveTo(expression.place);
    probe.emit(strf(R"({{"breakpoint": {{{}}}, "function": {}}})", join(items, ", "), jsonString(function.name)));
    return true;
  }
  const auto part = [&](const ast::Expression* piece) {
    if (piece->kind != Kind::Field) return strf(R"([{}, ""])", probe.item(evaluate(*piece)));
    return strf(R"([{}, ""], [{}, {}])", jsonString(piece->name), probe.item(evaluate((*piece)[0])),
                jsonString(evaluateFormat(*piece)));
  };
  std::vector<std::string> keywords;
  for (const ast::Expression* argument : std::span(expression.operands).subspan(1)) {
    if (argument->kind == Kind::Keyword) {
      keywords.push_back(strf("{}: {}", jsonString(argument->name), probe.item(evaluate((*argument)[0]))));
    } else if (argument->kind == Kind::Formatted) {
      items.push_back(strf(R"({{"parts": [{}]}})", join(argument->operands, ", ", part)));
    } else {
      Objects values;
      appendItems(*argument, values);
      for (const Object& value : values) items.push_back(probe.item(value));
    }
  }
  moveTo(expression.place);
  probe.emit(strf(R"({{"print": [{}], "options": {{{}}}}})", join(items, ", "), join(keywords, ", ")));
  return true;
}

}  // namespace tilework::frontend
