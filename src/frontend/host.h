// How the evaluator reaches what lies outside a function's text: its globals, and the objects they lead to.
#pragma once

#include <optional>
#include <string_view>

#include "frontend/ast.h"
#include "frontend/object.h"
#include "support/error.h"

namespace tilework::frontend {

class Context;

/// The evaluator handles numbers, strings, tuples and dtypes itself, and asks the Host about the rest. A Host answers
/// with those native kinds wherever it can, and with `languageMember` for the language's own names. It reports failure
/// by throwing an Error.
class Host {
 public:
  virtual ~Host() = default;

  /// The evaluator that is asking, for a Host whose own code can use the language.
  Context* context = nullptr;

  /// What a name that is not local means in `function`.
  virtual std::optional<Object> lookUp(const Definition& function, std::string_view name) = 0;
  /// The value that a parameter's default had when the function was defined. Without it, its text is evaluated.
  virtual std::optional<Object> defaultOf(const Definition& function, std::string_view parameter) = 0;

  virtual std::optional<Object> attribute(const Object& object, std::string_view name) = 0;
  virtual Object call(const Object& callee, const Arguments& arguments) = 0;
  /// Applies an operator to one or two constants.
  virtual Object operate(ast::Operator op, const Objects& operands) = 0;
  virtual Object item(const Object& object, const Object& index) = 0;
  /// Calls one of Python's built-in functions, such as `bool`, `tuple` or `format`, on constants.
  virtual Object callPython(std::string_view name, const Arguments& arguments) = 0;
  /// Calls a member of a function's vocabulary. Only a Host that gives its functions one is asked.
  virtual Object consult(const Definition& function, std::string_view member, const Arguments&) {
    internalError("{} has no vocabulary with '{}'", function.syntax->name, member);
  }

  /// Tells the user of something that compiles, but may not mean what they think.
  virtual void warn(const std::string& message, const SourceSpan& span) = 0;
};

}  // namespace tilework::frontend
