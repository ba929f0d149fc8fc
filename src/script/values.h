// What a kernel file's names can hold, beyond the front end's own constants.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "frontend/object.h"
#include "script/syntax.h"

namespace tilework::script {

using frontend::Arguments;
using frontend::Object;
using frontend::Objects;

class Interpreter;
class Program;

/// Every HostObject that an Interpreter meets is one of these.
class Value : public frontend::HostObject {
 public:
  const void* identity() const final { return this; }
  virtual std::optional<Object> attribute(Interpreter&, std::string_view) const { return std::nullopt; }
  virtual Object call(Interpreter& interpreter, const Arguments& arguments) const;
};

template <typename T>
Object wrap(T value) {
  return std::shared_ptr<const frontend::HostObject>(std::make_shared<const T>(std::move(value)));
}

/// Null unless the object is a T.
template <typename T>
const T* valueAs(const Object& object) {
  return dynamic_cast<const T*>(object.as<frontend::HostObject>());
}

[[noreturn]] void needsPython(const std::string& what);

/// A value, or why only Python could have computed it. That matters only if something uses it.
using Binding = std::variant<Object, Error>;

/// Why the items of a list or a dictionary are no longer known, if so.
using Doubt = std::optional<Error>;

/// The names of a module, a call or a comprehension.
struct Scope {
  std::shared_ptr<Scope> outer;
  std::map<std::string, Binding, std::less<>> names;
  /// In a module, the statements that failed to give these names a value.
  std::map<std::string, std::pair<std::shared_ptr<const File>, const Statement*>, std::less<>> skipped;
  bool isComprehension = false;

  /// Also in the scopes around it. Null if there is none.
  Binding* find(std::string_view name);
  /// Throws "needs-python" for a name that has no value for that reason, or one that holds something in doubt.
  std::optional<Object> valueOf(std::string_view name, const Program& program);
};

/// Where code stands: its file and its scope.
struct Site {
  std::shared_ptr<const File> file;
  std::shared_ptr<Scope> scope;

  SourceSpan spanOf(const ast::Place& place) const { return file->arena.spanOf(place); }
};

class Dictionary final : public Value {
 public:
  std::string text() const override;
  std::optional<Object> attribute(Interpreter& interpreter, std::string_view name) const override;
  const Object* find(const Object& key) const;
  void set(const Object& key, Object value) const;
  /// From a dictionary, or from pairs.
  void update(Interpreter& interpreter, const Object& source) const;

  struct Entries : std::vector<std::pair<Object, Object>> {
    Doubt doubt;
  };
  std::shared_ptr<Entries> entries = std::make_shared<Entries>();
};

/// A tuple that is marked as a list. A change makes a new list, and leaves a doubt in the old one.
Object makeList(Objects items);
bool isList(const Object& object);
/// Null unless Python could change the object.
Doubt* doubtOf(const Object& object);
/// Visits the items of a tuple, or the values of a dictionary or a config.
void forEachPart(const Object& object, const std::function<void(const Object&)>& visit);
/// The first doubt in the object or in what it holds.
const Error* doubtWithin(const Object& object);

/// A function of ours.
class Native final : public Value {
 public:
  using Body = std::function<Object(Interpreter&, const Arguments&)>;

  Native(std::string name, Body body, bool takesTiles = false)
      : takesTiles(takesTiles), name_(std::move(name)), body_(std::move(body)) {}
  std::string text() const override { return name_; }
  Object call(Interpreter& interpreter, const Arguments& arguments) const override {
    return body_(interpreter, arguments);
  }

  bool takesTiles;

 private:
  std::string name_;
  Body body_;
};

inline Object native(std::string name, Native::Body body) { return wrap(Native(std::move(name), std::move(body))); }

/// A module, or anything else that only has attributes.
class Namespace final : public Value {
 public:
  using Members = std::function<std::optional<Object>(Interpreter&, std::string_view)>;

  Namespace(std::string name, Members members, std::shared_ptr<Scope> scope = {})
      : scope(std::move(scope)), name_(std::move(name)), members_(std::move(members)) {}
  std::string text() const override { return name_; }
  std::optional<Object> attribute(Interpreter& interpreter, std::string_view name) const override {
    return members_(interpreter, name);
  }

  std::shared_ptr<Scope> scope;  ///< Of a module that was read from a file.

 private:
  std::string name_;
  Members members_;
};

/// A `def` or a lambda.
class Function final : public Value {
 public:
  std::string text() const override { return std::string(definition != nullptr ? definition->name : "a lambda"); }
  std::optional<Object> attribute(Interpreter& interpreter, std::string_view name) const override;
  Object call(Interpreter& interpreter, const Arguments& arguments) const override;

  Site site;
  const Statement* definition = nullptr;
  const ast::Expression* lambda = nullptr;
  std::vector<Parameter> parameters;
  std::vector<std::optional<Binding>> defaults;  ///< For each parameter.
};

/// One argument of a call of a Native, by position or by keyword. Unbound if it is absent.
Object argumentOf(const Arguments& arguments, size_t position, std::string_view name = {});
/// The same, and throws if it is absent.
Object requiredArgument(const Arguments& arguments, size_t position, std::string_view name);

}  // namespace tilework::script
