#include "script/values.h"

#include <algorithm>
#include <set>

#include "frontend/operators.h"
#include "script/interpreter.h"
#include "script/program.h"

namespace tilework::script {
namespace {

struct ListMark final : frontend::HostObject {
  const void* identity() const override { return this; }
  std::string text() const override { return "list"; }

  mutable Doubt doubt;
};

const Dictionary* dictionaryIn(const Object& object) {
  const auto* config = valueAs<Config>(object);
  return config != nullptr ? &config->keywords : valueAs<Dictionary>(object);
}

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

std::optional<Object> Scope::valueOf(std::string_view name, const Program& program) {
  const Binding* binding = find(name);
  if (binding == nullptr) return std::nullopt;
  const Object* value = std::get_if<Object>(binding);
  const Error* doubt = value != nullptr && program.hasDoubts() ? doubtWithin(*value) : std::get_if<Error>(binding);
  if (doubt == nullptr) return *value;
  const Error& cause = *doubt;
  // Only the first cause is told, however many names have passed it on.
  const size_t told = cause.message().find("' has no value: ");
  const std::string reason = told == std::string::npos ? cause.message() : cause.message().substr(told + 16);
  Error error(cause.kind(), cause.code(), strf("'{}' has no value: {}", name, reason));
  if (cause.span()) error.addNote("because of", cause.span());
  throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

Object makeList(Objects items) { return Object::tuple(std::move(items), {.list = std::make_shared<const ListMark>()}); }

bool isList(const Object& object) { return object.is<frontend::Tuple>() && object.as<frontend::Tuple>()->list; }

Doubt* doubtOf(const Object& object) {
  if (isList(object)) return &dynamic_cast<const ListMark&>(*object.as<frontend::Tuple>()->list).doubt;
  const Dictionary* dictionary = dictionaryIn(object);
  return dictionary != nullptr ? &dictionary->entries->doubt : nullptr;
}

void forEachPart(const Object& object, const std::function<void(const Object&)>& visit) {
  if (const auto* tuple = object.as<frontend::Tuple>()) {
    for (const Object& item : tuple->items) visit(item);
  } else if (const Dictionary* dictionary = dictionaryIn(object)) {
    for (const auto& entry : *dictionary->entries) visit(entry.second);
  }
}

const Error* doubtWithin(const Object& object) {
  const auto mayHold = [](const Object& o) { return o.is<frontend::Tuple>() || dictionaryIn(o) != nullptr; };
  if (!mayHold(object)) return nullptr;
  std::set<const Doubt*> seen;
  for (std::vector pending{&object}; !pending.empty();) {
    const Object& next = *pending.back();
    pending.pop_back();
    const Doubt* doubt = doubtOf(next);
    if (doubt != nullptr && doubt->has_value()) return &doubt->value();
    if (doubt != nullptr && !seen.insert(doubt).second) continue;
    forEachPart(next, [&](const Object& part) {
      if (mayHold(part)) pending.push_back(&part);
    });
  }
  return nullptr;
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
