#include "script/values.h"

#include <algorithm>

#include "frontend/operators.h"
#include "script/interpreter.h"

namespace tilework::script {
namespace {

Object project(const Dictionary& dictionary, std::string_view part) {
  Objects items;
  for (const auto& [key, value] : *dictionary.entries) {
    items.push_back(part == "keys" ? key : part == "values" ? value : Object::tuple({key, value}));
  }
  return Object::tuple(std::move(items));
}

}  // namespace

void needsPython(const std::string& what) { userError("needs-python", "{} needs live Python", what); }

Object Value::call(Interpreter&, const Arguments&) const { userError("not-callable", "{} cannot be called", text()); }

Binding* Scope::find(std::string_view name) {
  const auto found = names.find(name);
  return found != names.end() ? &found->second : outer ? outer->find(name) : nullptr;
}

std::optional<Object> Scope::valueOf(std::string_view name) {
  const Binding* binding = find(name);
  if (binding == nullptr) return std::nullopt;
  if (const Object* value = std::get_if<Object>(binding)) return *value;
  const auto& cause = std::get<Error>(*binding);
  // Only the first cause is told, however many names have passed it on.
  const size_t told = cause.message().find("' has no value: ");
  const std::string reason = told == std::string::npos ? cause.message() : cause.message().substr(told + 16);
  Error error(cause.kind(), cause.code(), strf("'{}' has no value: {}", name, reason));
  if (cause.span()) error.addNote("because of", cause.span());
  throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

std::string Dictionary::text() const {
  // Keys are enough, and a dictionary may hold itself as a value.
  return strf("a dict of {}", join(*entries, ", ", [](const auto& entry) {
                return entry.first.template is<frontend::HostObject>() ? "..." : toString(entry.first);
              }));
}

const Object* Dictionary::find(const Object& key) const {
  const auto found = std::ranges::find_if(*entries, [&](const auto& entry) { return isSame(entry.first, key); });
  return found == entries->end() ? nullptr : &found->second;
}

void Dictionary::set(const Object& key, Object value) const {
  for (auto& entry : *entries) {
    if (!isSame(entry.first, key)) continue;
    entry.second = std::move(value);
    return;
  }
  entries->emplace_back(key, std::move(value));
}

void Dictionary::update(Interpreter& interpreter, const Object& source) const {
  const auto* other = valueAs<Dictionary>(source);
  for (const Object& item : interpreter.itemsOf(other != nullptr ? project(*other, "items") : source)) {
    const Objects pair = interpreter.itemsOf(item);
    if (pair.size() != 2) userError("invalid-argument", "a dict is made of pairs, not of {}", describe(item));
    interpreter.countSteps(std::ssize(*entries) / 16);
    set(pair[0], pair[1]);
  }
}

std::optional<Object> Dictionary::attribute(Interpreter&, std::string_view name) const {
  const std::string method(name);
  if (name == "keys" || name == "values" || name == "items") {
    return native(method, [self = *this, method](Interpreter&, const Arguments&) { return project(self, method); });
  }
  if (name == "get") {
    return native(method, [self = *this](Interpreter&, const Arguments& arguments) {
      const Object* found = self.find(requiredArgument(arguments, 0, "key"));
      return found != nullptr ? *found : arguments.positional.size() > 1 ? arguments.positional[1] : Object();
    });
  }
  if (name != "update") needsPython(strf("dict.{}", name));
  return native(method, [self = *this](Interpreter& interpreter, const Arguments& arguments) {
    for (const Object& source : arguments.positional) self.update(interpreter, source);
    for (const auto& [key, value] : arguments.keywords) self.set(std::string(key), value);
    return Object();
  });
}

std::optional<Object> Function::attribute(Interpreter&, std::string_view name) const {
  return name == "__name__" ? std::optional<Object>(text()) : std::nullopt;
}

Object Function::call(Interpreter& interpreter, const Arguments& arguments) const {
  return interpreter.run(*this, arguments);
}

Object argumentOf(const Arguments& arguments, size_t position, std::string_view name) {
  if (position < arguments.positional.size()) return arguments.positional[position];
  for (const auto& [keyword, value] : arguments.keywords) {
    if (keyword == name) return value;
  }
  return frontend::Unbound{};
}

Object requiredArgument(const Arguments& arguments, size_t position, std::string_view name) {
  Object value = argumentOf(arguments, position, name);
  if (value.is<frontend::Unbound>()) userError("argument-mismatch", "this call is missing its argument '{}'", name);
  return value;
}

}  // namespace tilework::script
