// The syntax tree of one function. All text in it is part of the function's source.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lang/tile.h"
#include "support/source.h"

namespace tilework::frontend::ast {

/// Those up to ShiftRight are in the order of lang::BinaryOp, and the comparisons in that of ir::Predicate.
enum class Operator : uint8_t {
  Add,
  Sub,
  Mul,
  TrueDiv,
  FloorDiv,
  Mod,
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft,
  ShiftRight,
  Eq,
  Ne,
  Lt,
  Le,
  Gt,
  Ge,
  Pow,
  MatMul,
  Is,
  IsNot,
  In,
  NotIn,
  And,
  Or,
  Negate,
  Plus,
  Invert,
  Not,
};

std::string_view symbolOf(Operator op);

struct Place {
  int line = 0;
  int column = 0;
  int length = 1;
};

/// Indices into Function::names, ascending.
using Slots = std::vector<int>;

struct Expression {
  enum class Kind : uint8_t {
    None,
    Number,         ///< `number`
    String,         ///< `string`
    Formatted,      ///< An f-string, whose parts are the operands; each but the Strings is a Field.
    Field,          ///< (value), with a label in `name`, and any "!conversion:format" in `string`; if that
                    ///< has fields of its own, it is also a second operand
    Name,           ///< `name`, `slot`
    Attribute,      ///< (object), `name`
    Subscript,      ///< (object, index)
    Slice,          ///< (start, stop, step)
    Call,           ///< (callee, arguments...)
    Keyword,        ///< (value), `name`; only as an argument
    Starred,        ///< (sequence)
    Tuple,          ///< (items...), for a list too, which has a `name`
    Comprehension,  ///< (item, target, sequence, conditions...)
    Unary,          ///< (operand), `op`
    Binary,         ///< (left, right), `op`
    Logical,        ///< (operands...), `op`
    Conditional,    ///< (condition, if true, if false)
    Named,          ///< (name, value), for `:=`
    // The next four are described by `name`, and are for a kernel file's host code. A vocabulary allows the last.
    Dict,         ///< (pairs...), of which any may be Starred or Unpacked
    Set,          ///< (items...)
    Unpacked,     ///< (dictionary), for `**`
    Lambda,       ///< (body, parameters...), which look like the arguments of a call; none for a nested `def`
    Unsupported,  ///< Python that kernels cannot run, described by `name`. It may stand in untaken branches.
  };

  Kind kind;
  Place place;
  std::vector<const Expression*> operands;
  Operator op = Operator::Add;
  std::string_view name;
  int slot = 0;
  bool hasNamed = false;  ///< It is a `:=`, or has one in it.
  std::optional<lang::Literal> number;
  std::string string;

  const Expression& operator[](size_t index) const { return *operands[index]; }
};

/// The `name` of an Unsupported that a vocabulary can give a value.
inline constexpr std::string_view kEllipsis = "'...'";

struct Statement;
using Block = std::vector<const Statement*>;

struct Statement {
  enum class Kind : uint8_t {
    Evaluate,         ///< `value`
    Assign,           ///< `targets` = `value`. An augmented assignment is spelled out.
    AssignConstexpr,  ///< `targets`: constexpr = `value`
    Return,           ///< `value`
    Break,
    Continue,
    If,      ///< `value`, `body`, `otherwise`
    For,     ///< `targets` in `value`, `body`, `otherwise`
    While,   ///< `value`, `body`, `otherwise`
    Assert,  ///< `value`, and the message in `targets`
  };

  Kind kind;
  Place place;
  const Expression* value = nullptr;
  std::vector<const Expression*> targets;
  Block body;
  Block otherwise;
  Slots assigned;       ///< The names that it, or any statement in it, may set.
  Slots counters;       ///< Those among them that a `for` sets.
  bool breaks = false;  ///< It may end its own loop if it is one, and otherwise the one around it.
  bool returns = false;
};

struct Parameter {
  enum class Kind : uint8_t { Plain, Variadic, KeywordOnly };

  std::string_view name;
  Kind kind = Kind::Plain;
  bool isOptional = false;
  const Expression* fallback = nullptr;
  int slot = 0;
  bool isConst = false;  ///< Annotated with `tl.const`.
};

struct Function {
  std::shared_ptr<const SourceText> source;
  std::string_view name;
  std::string_view text;  ///< From `def` to the end of the body.
  Place place;
  std::vector<Parameter> parameters;
  std::vector<std::string_view> names;  ///< Every name that it mentions, local or not.
  Slots constants;                      ///< Declared by `name: tl.constexpr` with no value.
  Block body;

  std::deque<std::string> respelledNames;  ///< Those that Python reads as other text than the source has.
  // The nodes lie flat, so that freeing a deep tree does not recurse.
  std::deque<Expression> expressions;
  std::deque<Statement> statements;

  SourceSpan spanOf(const Place& at) const { return {source, at.line, at.column, at.length}; }
  std::string_view textAt(const Place& at) const;
};

/// Adds those of `more` that `slots` lacks.
void include(Slots& slots, const Slots& more);
bool includes(const Slots& slots, int slot);
/// Adds the names that assigning to `target` sets.
void includeTargets(Slots& slots, const Expression& target);
/// Adds the names that a `:=` anywhere in `expression` sets.
void includeNamed(Slots& slots, const Expression& expression);

}  // namespace tilework::frontend::ast
