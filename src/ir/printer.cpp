#include "ir/printer.h"

#include <span>

#include "ir/spelling.h"
#include "support/format.h"

namespace tilework::ir {
namespace {

std::string quoted(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') {
      out += {'\\', c};
    } else if (c == '\n') {
      out += "\\n";
    } else if (byte < ' ' || byte == 0x7F) {
      append(out, "\\x{:02x}", byte);
    } else {
      out += c;
    }
  }
  return out + '"';
}

class Printer {
 public:
  Printer(const Function& fn, const PrintOptions& options) : fn_(fn), options_(options) {}

  std::string function() {
    append(out_, "kernel {}(", quoted(fn_.name));
    for (size_t i = 0; i < fn_.body().args.size(); ++i) {
      if (i > 0) out_ += ", ";
      argument(fn_.body().args[i]);
      if (i < fn_.parameters.size()) parameter(fn_.parameters[i]);
    }
    out_ += ") ";
    block(fn_.body(), 0);
    return out_ + '\n';
  }

  size_t startOf(OpId id) const { return starts_.get(id); }

 private:
  void parameter(const Parameter& parameter) {
    if (!parameter.name.empty()) out_ += ' ' + quoted(parameter.name);
    if (parameter.divisor != 1) append(out_, " divisor={}", parameter.divisor);
    if (parameter.nonNegative) out_ += " non_negative";
    if (parameter.aliasClass != 0) append(out_, " alias={}", parameter.aliasClass);
  }

  bool exists(Value value) const { return value.index < fn_.valueCount(); }

  void name(Value value) {
    if (!exists(value)) {
      out_ += "%none";
      return;
    }
    if (numbers_[value] == 0) numbers_[value] = ++named_;
    out_ += '%';
    out_ += std::to_string(numbers_[value] - 1);
  }

  void names(const Values& values) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (i > 0) out_ += ", ";
      name(values[i]);
    }
  }

  void argument(Value value) {
    name(value);
    out_ += ": " + toString(fn_.type(value));
  }

  void block(const Region& region, size_t indent) {
    out_ += "{\n";
    for (const OpId id : region.ops) op(id, indent + 2);
    if (!region.yields.empty()) {
      out_.append(indent + 2, ' ');
      out_ += "yield ";
      names(region.yields);
      out_ += '\n';
    }
    out_.append(indent, ' ');
    out_ += '}';
  }

  void region(const Region& region, size_t indent) {
    for (size_t i = 0; i < region.args.size(); ++i) {
      out_ += i == 0 ? " (" : ", ";
      argument(region.args[i]);
    }
    out_ += region.args.empty() ? " " : ") ";
    block(region, indent);
  }

  void attributes(const Op& op) {
    std::span<const int64_t> rest = op.attrs;
    std::string_view restName = kExtraAttributes;
    for (const AttributeSpec& spec : attributesOf(op.code)) {
      if (spec.takesRest) restName = spec.name;
      if (spec.takesRest || rest.empty()) break;
      if (static_cast<uint64_t>(rest[0]) < spec.words.size()) {
        append(out_, " {}={}", spec.name, spec.words[rest[0]]);
      } else {
        append(out_, " {}={}", spec.name, rest[0]);
      }
      rest = rest.subspan(1);
    }
    if (!rest.empty()) append(out_, " {}=[{}]", restName, join(rest, ","));
  }

  void op(OpId id, size_t indent) {
    const Op& op = fn_[id];
    out_.append(indent, ' ');
    starts_[id] = out_.size();
    names(op.results);
    if (!op.results.empty()) out_ += " = ";
    out_ += infoOf(op.code).name;
    if (!op.operands.empty()) out_ += ' ';
    names(op.operands);
    if (op.code == Opcode::Const && op.attrs.size() == 1 && op.results.size() == 1) {
      out_ += ' ' + spellConstant(fn_.element(op.result()), op.attr<uint64_t>(0));
    } else {
      attributes(op);
    }
    if (!op.text.empty()) out_ += ' ' + quoted(op.text);
    for (size_t i = 0; i < op.results.size(); ++i) {
      out_ += i == 0 ? " : " : ", ";
      out_ += toString(fn_.type(op.results[i]));
    }
    if (options_.locations) location(fn_[op.location]);
    for (const RegionId inner : op.regions) region(fn_[inner], indent);
    out_ += '\n';
  }

  void location(const SourceSpan& span) {
    if (!span) return;
    out_ += " at ";
    if (path_ == nullptr || *path_ != span.source->path) out_ += quoted(span.source->path) + ':';
    path_ = &span.source->path;
    append(out_, "{}:{}:{}", span.line, span.column, span.length);
  }

  const Function& fn_;
  PrintOptions options_;
  std::string out_;
  Table<Value, uint32_t> numbers_;  ///< One more than the printed number.
  uint32_t named_ = 0;
  Table<OpId, size_t> starts_;
  const std::string* path_ = nullptr;
};

}  // namespace

std::string print(const Function& fn, const PrintOptions& options) { return Printer(fn, options).function(); }

std::string printOp(const Function& fn, OpId op) {
  Printer printer(fn, {});
  const std::string text = printer.function();
  const size_t start = printer.startOf(op);
  return text.substr(start, text.find('\n', start) - start);
}

}  // namespace tilework::ir
