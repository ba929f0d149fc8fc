// What the front end needs to translate a function with no Python behind it.
#pragma once

#include "frontend/builtins.h"
#include "frontend/host.h"
#include "support/error.h"

namespace tilework::frontend {

/// Knows `tl` and Python's builtins, and runs nothing.
class BareHost final : public Host {
 public:
  std::optional<Object> lookUp(const Definition&, std::string_view name) override {
    return name == "tl" ? LanguageModule{} : pythonBuiltin(name);
  }
  std::optional<Object> defaultOf(const Definition&, std::string_view) override { return std::nullopt; }
  std::optional<Object> attribute(const Object&, std::string_view) override { return std::nullopt; }
  Object call(const Object&, const Arguments&) override { refuse(); }
  Object operate(ast::Operator, const Objects&) override { refuse(); }
  Object item(const Object&, const Object&) override { refuse(); }
  Object callPython(std::string_view, const Arguments&) override { refuse(); }
  void warn(const std::string&, const SourceSpan&) override {}

 private:
  [[noreturn]] static void refuse() { userError("needs-python", "this needs Python"); }
};

class Handle final : public HostObject {
  const void* identity() const override { return this; }
  std::string text() const override { return "kernel"; }
};

}  // namespace tilework::frontend
