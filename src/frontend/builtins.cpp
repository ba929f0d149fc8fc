#include "frontend/builtins.h"

#include <algorithm>
#include <initializer_list>

#include "frontend/prelude.h"

namespace tilework::frontend {
namespace {

class Registry {
 public:
  Registry(std::string_view prefix, std::initializer_list<Builtins> tables) {
    for (const Builtins& table : tables) builtins_.insert(builtins_.end(), table.begin(), table.end());
    for (Builtin& builtin : builtins_) builtin.prefix = prefix;
  }

  std::optional<Object> find(std::string_view name) const {
    for (const Builtin& builtin : builtins_) {
      if (builtin.name == name) return Object(builtin);
    }
    return std::nullopt;
  }

 private:
  Builtins builtins_;
};

}  // namespace

Builtin::Builtin(std::string_view name, std::string_view signature, Handler handler) : name(name), handler(handler) {
  using Kind = ast::Parameter::Kind;
  Kind kind = Kind::Plain;
  while (!signature.empty()) {
    std::string_view word = signature.substr(0, signature.find(' '));
    signature.remove_prefix(std::min(word.size() + 1, signature.size()));
    if (word.starts_with('*')) {
      parameters.push_back({word.substr(1), Kind::Variadic});
      kind = Kind::KeywordOnly;
    } else {
      parameters.push_back({word.substr(0, word.find('?')), kind, word.ends_with('?')});
    }
  }
}

std::optional<Object> languageMember(std::string_view name) {
  static const Registry kLanguage(
      "tl.", {tileBuiltins(), mathBuiltins(), memoryBuiltins(), compileTimeBuiltins(), explicitBuiltins()});
  if (std::optional<Object> builtin = kLanguage.find(name)) return builtin;
  if (const std::optional<lang::DType> dtype = lang::DType::parse(name)) return Object(*dtype);
  return preludeFunction(name);
}

std::optional<Object> pythonBuiltin(std::string_view name) {
  static const Registry kPython("", {pythonBuiltins()});
  return kPython.find(name);
}

std::optional<Object> descriptorMethod(std::string_view name) {
  static const Registry kMethods("descriptor.", {descriptorMethods()});
  return kMethods.find(name);
}

}  // namespace tilework::frontend
