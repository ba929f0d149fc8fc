// The statements of a whole Python file. Its expressions are those of the front end.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/ast.h"
#include "support/error.h"

namespace tilework::script {

namespace ast = frontend::ast;

struct Parameter {
  enum class Kind : uint8_t { Plain, Positionals, KeywordOnly, Keywords };

  std::string_view name;
  Kind kind = Kind::Plain;
  std::string_view annotation;
  const ast::Expression* fallback = nullptr;
};

struct Import {
  std::string module;  ///< With the leading dots of a relative import.
  std::string member;  ///< Empty for the module itself, and "*" for all its names.
  std::string alias;
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum class Kind : uint8_t {
    Evaluate,  ///< `value`
    Assign,    ///< `targets` = `value`
    Return,    ///< `value`
    Assert,    ///< `value`
    Break,
    Continue,
    If,       ///< `value`, `body`, `otherwise`
    For,      ///< `targets` in `value`, `body`, `otherwise`
    While,    ///< `value`, `body`, `otherwise`
    Try,      ///< `body`, with its `else` and `finally`. The handlers, in `otherwise`, never run.
    Define,   ///< `name`, `parameters`, `body`, `text`, and the decorators in `targets`
    Imports,  ///< `imports`
    Refused,  ///< What only Python can run, with `bound`, `mentioned`, any `body`, and `failure`.
  };

  Kind kind = Kind::Evaluate;
  ast::Place place;
  const ast::Expression* value = nullptr;
  std::vector<const ast::Expression*> targets;
  Block body;
  Block otherwise;
  std::string_view name;
  std::vector<Parameter> parameters;
  std::string_view text;  ///< From the start of the line of `def`.
  std::vector<Import> imports;
  std::optional<Error> failure;
  std::vector<std::string_view> bound;      ///< The names that a refused line may bind or delete.
  std::vector<std::string_view> mentioned;  ///< All names in that line.
  bool declaresOuterNames = false;          ///< The line has `global` or `nonlocal` before those that are `bound`.
  bool isClass = false;                     ///< Or any other refused definition, whose `body` has its own names.
  bool isAugmented = false;                 ///< As in `x += 1`, whose `value` is `x + 1`.
};

struct File {
  ast::Function arena;  ///< Holds the source and the expressions.
  Block statements;
};

/// A statement that cannot be parsed becomes a Refused one, so that host code in any style leaves the kernels usable.
/// Throws only if the text cannot be split into tokens.
std::shared_ptr<const File> parseFile(std::shared_ptr<const SourceText> source);

/// For a statement such as `configs.append(...)`, the list or dictionary; otherwise null.
const ast::Expression* changedContainer(const Statement& statement);
/// The names that running the statement may bind.
std::vector<std::string_view> namesBoundBy(const Statement& statement);
/// Those, and the names of the containers that it changes.
std::vector<std::string_view> namesSetBy(const Statement& statement);
/// Whether it has a `break` or a `continue` for a loop around it.
bool mayJump(const Statement& statement);

}  // namespace tilework::script
