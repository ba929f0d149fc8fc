// Jit functions, and the decorators around them.
#pragma once

#include "script/values.h"

namespace tilework::script {

/// What `jit` knows of a function: the origin of its frontend::Definition.
class Jit final : public Value {
 public:
  std::string text() const override { return function.text(); }

  Function function;
  // The names and the numbers of parameters.
  Objects unspecialized;
  Objects unaligned;
  bool debug = false;
};

const Jit& jitOf(const frontend::Definition& definition);

/// Constants and launch options by name.
using Constants = std::vector<std::pair<std::string, Object>>;

class Config final : public Value {
 public:
  std::string text() const override;
  std::optional<Object> attribute(Interpreter& interpreter, std::string_view name) const override;
  Constants all() const;

  Dictionary keywords;
  Constants options;
};

struct Autotune {
  Objects configs;
  std::vector<std::string> key;
  Object prune;  ///< A function, or None.
};

struct Heuristics {
  Constants rules;
};

/// An Error stands for a decorator that needs Python. The kernel inside can still be launched with all its arguments.
using Decorator = std::variant<Autotune, Heuristics, Error>;

class Kernel final : public Value {
 public:
  std::string text() const override { return std::string(definition->syntax->name); }
  std::optional<Object> attribute(Interpreter& interpreter, std::string_view name) const override;
  Kernel within(Decorator outer) const;

  std::shared_ptr<const frontend::Definition> definition;
  std::vector<Decorator> decorators;  ///< The outermost first.
};

/// Nothing unless the object is a jit function, with or without decorators.
std::optional<Kernel> kernelOf(const Object& object);

/// The source text of a kernel and of the jit functions that it names.
std::string sourceWithHelpers(const frontend::Definition& kernel);

/// `jit`, `autotune`, `heuristics` and `Config`.
std::optional<Object> decoratorNamed(std::string_view name);

}  // namespace tilework::script
