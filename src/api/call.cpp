#include "api/call.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "api/arrays.h"
#include "api/errors.h"

namespace tilework::api {
namespace {

using frontend::Object;

/// The options in their order, and then those of Triton's that have no bearing on our code.
constexpr std::array kOptionNames{
    "num_warps", "num_stages", "maxnreg",           "enable_fp_fusion",  "debug", "launch_cooperative_grid", "schedule",
    "num_ctas",  "launch_pdl", "sanitize_overflow", "enable_reflect_ftz"};

Object objectOf(const tw_argument& argument, const std::string& name, int depth = 0) {
  if (argument.kind == TW_TUPLE && depth <= frontend::kMaxTupleDepth) {
    frontend::Objects items;
    for (const tw_argument& item : argumentsAt(argument.value.pointer, argument.count))
      items.push_back(objectOf(item, name, depth + 1));
    return Object::tuple(std::move(items));
  }
  if (!isArray(argument) && argument.kind != TW_DESCRIPTOR) return constantOf(argument, depth);
  const tw_argument& array =
      argument.kind == TW_DESCRIPTOR
          ? required(static_cast<const tw_descriptor*>(argument.value.pointer), "descriptor").base
          : argument;
  const lang::DType element = readArray(array).element;
  return script::wrap(
      script::Namespace(name, [name, element](script::Interpreter&, std::string_view member) -> std::optional<Object> {
        if (member != "dtype") script::needsPython(strf("'{}' of the array '{}'", member, name));
        return element;
      }));
}

}  // namespace

Slots Slots::named(const Source& source, const char* name, size_t hint) {
  const auto isNamed = [&](const char* known) { return known[0] == name[0] && std::strcmp(known, name) == 0; };
  Slots slots;
  const size_t count = source.parameters.size();
  for (size_t step = 0; step < count && slots.parameter < 0; ++step) {
    const size_t index = hint + step < count ? hint + step : hint + step - count;
    if (isNamed(source.parameters[index].name.c_str())) slots.parameter = static_cast<int>(index);
  }
  const auto option = static_cast<size_t>(std::ranges::find_if(kOptionNames, isNamed) - kOptionNames.begin());
  if (slots.parameter < 0 && option == kOptionNames.size()) {
    userError("unknown-argument", "{} has no parameter '{}', and no launch option has that name", source.name, name);
  }
  if (option < kOptionCount) slots.option = static_cast<int>(count + option);
  return slots;
}

Constants::Constants(const Source& source, const script::Constants& values) {
  for (const auto& [name, value] : values) add(source, name, value);
}

void Constants::add(const Source& source, const std::string& name, Object value) {
  Entry& entry = entries_.emplace_back(Entry{name, std::move(value), Slots::named(source, name.c_str())});
  entry.argument = argumentFor(entry.value);
}

std::string Constants::text() const {
  return join(entries_, ", ", [](const Entry& entry) { return strf("{}: {}", entry.name, toString(entry.value)); });
}

Call::Call(const Source& source, Arguments arguments)
    : source(source), slots_(source.parameters.size() + kOptionCount, nullptr) {
  size_t position = 0;
  for (const tw_argument& argument : arguments) {
    if (argument.name != nullptr) {
      const Slots slots = Slots::named(source, argument.name, position);
      if (slots.parameter >= 0) fill(slots.parameter, argument);
      if (slots.option >= 0) fill(slots.option, argument);
    } else if (position < source.parameters.size() && !source.parameters[position].isKeywordOnly) {
      fill(position++, argument);
    } else {
      userError("argument-count", "{} takes {} positional arguments, not {}", source.name, position,
                std::ranges::count(arguments, nullptr, &tw_argument::name));
    }
  }
}

void Call::fill(size_t slot, const tw_argument& argument) {
  if (slots_[slot] != nullptr) {
    const size_t count = source.parameters.size();
    userError("duplicate-argument", "{} gets '{}' twice", source.name,
              slot < count ? source.parameters[slot].name : kOptionNames[slot - count]);
  }
  slots_[slot] = &argument;
}

void Call::set(const Constants::Entry& entry, bool replace) {
  for (const int slot : {entry.slots.parameter, entry.slots.option}) {
    if (slot >= 0 && (replace || slots_[slot] == nullptr)) slots_[slot] = &entry.argument;
  }
}

bool Call::has(Slots slots) const {
  return (slots.parameter >= 0 && slots_[slots.parameter] != nullptr) ||
         (slots.option >= 0 && slots_[slots.option] != nullptr);
}

std::optional<Object> Call::valueOf(Slots slots) const {
  if (slots.parameter < 0) return has(slots) ? std::optional(constantOf(*slots_[slots.option])) : std::nullopt;
  const Parameter& declared = source.parameters[slots.parameter];
  if (const tw_argument* given = slots_[slots.parameter]) return objectOf(*given, declared.name);
  const Object* fallback = declared.fallback ? std::get_if<Object>(&*declared.fallback) : nullptr;
  return fallback != nullptr ? std::optional(*fallback) : std::nullopt;
}

Object Call::named() const {
  const script::Dictionary all;
  const auto count = static_cast<int>(source.parameters.size());
  for (int slot = 0; slot < std::ssize(slots_); ++slot) {
    const bool isParameter = slot < count;

    if (std::optional<Object> value = valueOf(isParameter ? Slots{slot} : Slots{.option = slot})) {
      all.entries->emplace_back(isParameter ? source.parameters[slot].name : kOptionNames[slot - count],
                                std::move(*value));
    }
  }
  return wrap(all);
}

}  // namespace tilework::api

tw_error* tw_call_integer(const tw_call* call, const char* name, int64_t* value) {
  using namespace tilework;
  return api::guarded([&] {
    const api::Call& bound = api::required(call, "call").call;
    const std::optional<frontend::Object> found =
        bound.valueOf(api::Slots::named(bound.source, &api::required(name, "name")));
    const lang::Literal* number = found ? found->as<lang::Literal>() : nullptr;
    if (number == nullptr || number->kind == lang::NumberKind::Float || !number->fits(lang::DType::Int64)) {
      userError("bad-grid", "the grid asks for the integer '{}', which is {}", name,
                found ? describe(*found) : "not given");
    }
    api::required(value, "value") = static_cast<int64_t>(number->integer);
  });
}
