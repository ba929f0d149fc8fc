// Binds the arguments of one launch to a kernel's parameters and to the launch options.
#pragma once

#include <list>

#include "api/source.h"
#include "api/values.h"
#include "support/inline_vector.h"

namespace tilework::api {

enum class Option : uint8_t { NumWarps, NumStages, MaxRegisters, FuseMultiplyAdd, Debug, Cooperative, Schedule };
inline constexpr size_t kOptionCount = static_cast<size_t>(Option::Schedule) + 1;

/// Where a named argument goes. A name may be both a parameter and an option; one of Triton's options that has no
/// bearing on our code is neither.
struct Slots {
  int parameter = -1;
  int option = -1;

  /// Throws "unknown-argument". Keywords mostly follow the positional arguments, so the search begins at `hint`.
  static Slots named(const Source& source, const char* name, size_t hint = 0);
};

/// Named constants, held for as long as calls may refer to them.
class Constants {
 public:
  Constants() = default;
  Constants(const Source& source, const script::Constants& values);
  Constants(Constants&&) = default;
  Constants& operator=(Constants&&) = default;

  struct Entry {
    std::string name;
    frontend::Object value;
    Slots slots;
    tw_argument argument{};
  };

  void add(const Source& source, const std::string& name, frontend::Object value);
  const std::list<Entry>& entries() const { return entries_; }
  std::string text() const;

 private:
  std::list<Entry> entries_;
};

/// Refers to its arguments, and copies none.
class Call {
 public:
  Call(const Source& source, Arguments arguments);

  /// With `replace`, a value that is already there gives way; otherwise it stays.
  void set(const Constants::Entry& entry, bool replace);
  /// Null if it has not been given.
  const tw_argument* parameter(size_t index) const { return slots_[index]; }
  const tw_argument* option(Option which) const {
    return slots_[source.parameters.size() + static_cast<size_t>(which)];
  }
  bool has(Slots slots) const;
  /// A parameter's value or default, or an option's. Arrays are objects that have a `dtype`.
  std::optional<frontend::Object> valueOf(Slots slots) const;
  /// All that have values, as heuristics get them.
  frontend::Object named() const;

  const Source& source;

 private:
  void fill(size_t slot, const tw_argument& argument);

  InlineVector<const tw_argument*, runtime::kUsualArguments> slots_;  ///< The parameters, then the options.
};

}  // namespace tilework::api

struct tw_call {
  const tilework::api::Call& call;
};
