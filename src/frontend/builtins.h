// The functions that kernels call and that are written in C++, and the names of the language.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/ast.h"
#include "frontend/object.h"

namespace tilework::frontend {

class Call;

struct Builtin {
  using Handler = Object (*)(const Call&);

  /// In `signature`, names are separated by spaces; "name?" is optional and "*name" takes the remaining arguments.
  Builtin(std::string_view name, std::string_view signature, Handler handler);

  std::string_view name;
  std::vector<ast::Parameter> parameters;
  Handler handler;
  std::string_view prefix = "tl.";

  std::string title() const { return std::string(prefix).append(name); }
};

using Builtins = std::vector<Builtin>;

// One table for each file of builtins.
Builtins tileBuiltins();
Builtins mathBuiltins();
Builtins memoryBuiltins();
Builtins compileTimeBuiltins();
Builtins explicitBuiltins();
Builtins pythonBuiltins();
Builtins descriptorMethods();

/// `tl.<name>`: a builtin, a function of the prelude or a dtype.
std::optional<Object> languageMember(std::string_view name);
/// Those of Python's built-in functions that the evaluator implements itself.
std::optional<Object> pythonBuiltin(std::string_view name);
std::optional<Object> descriptorMethod(std::string_view name);

}  // namespace tilework::frontend
