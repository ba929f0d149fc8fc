// Binds the arguments of one launch to a kernel's Python parameters.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <vector>

#include "host.h"
#include "runtime/backend.h"
#include "runtime/facts.h"

namespace tilework::python {

/// A string that lives for good, to look attributes up with.
nb::handle intern(const char* text);

struct Parameter {
  nb::object name;          ///< Interned.
  nb::object defaultValue;  ///< Null if there is none.
  Annotation annotation;
  runtime::Specialization specialization = runtime::Specialization::Full;

  const char* text() const { return PyUnicode_AsUTF8(name.ptr()); }
};

struct ParameterList {
  std::string kernelName;
  std::vector<Parameter> items;
  size_t positionalCount = 0;     ///< The rest are keyword-only.
  bool arraysHaveShapes = false;  ///< Otherwise an array is only a pointer.
  nb::dict blank;                 ///< Maps each name to None. Copying it is quicker than growing a dictionary.

  /// -1 if there is none. Keywords mostly follow the positional arguments, so the search begins at `hint`.
  int indexOf(nb::handle name, size_t hint = 0) const;
};

/// The keywords of a launch that are meant for the compiler.
enum class Option : uint8_t {
  NumWarps,
  NumStages,
  MaxRegisters,
  FuseMultiplyAdd,
  Debug,
  Cooperative,
  AssemblerOptions,
  Architecture,
  Libraries
};
inline constexpr size_t kOptionCount = static_cast<size_t>(Option::Libraries) + 1;

nb::handle nameOf(Option option);

/// A value, or none yet, for each parameter and each option. Needs the GIL, also to be copied or destroyed.
class Call {
 public:
  /// Takes the arguments of a vectorcall.
  Call(const ParameterList& parameters, nb::handle grid, PyObject* const* arguments, size_t positionalCount,
       PyObject* keywordNames);
  Call(const Call& other);
  Call& operator=(const Call&) = delete;
  ~Call();

  enum class IfSet : uint8_t { Refuse, Replace };
  /// A name may be both a parameter and an option.
  void set(nb::handle name, nb::handle value, IfSet ifSet = IfSet::Refuse);

  /// The argument or its default; null if there is neither.
  nb::handle operator[](size_t index) const {
    return slots_[index] ? nb::handle(slots_[index]) : nb::handle(parameters.items[index].defaultValue);
  }
  /// Null if it is absent or None.
  nb::handle operator[](Option option) const {
    PyObject* value = hasOptions_ ? slots_[slots_.size() - kOptionCount + static_cast<size_t>(option)] : nullptr;
    return value == Py_None ? nullptr : value;
  }
  bool hasOptions() const { return hasOptions_; }

  /// Everything by name, defaults and options included, as grids, heuristics and hooks receive it.
  nb::dict named() const;
  /// What was given by keyword.
  nb::dict keywords() const;

  const ParameterList& parameters;
  nb::handle grid;
  bool isWarmup = false;                     ///< Compiles without launching.
  const runtime::Backend* target = nullptr;  ///< Overrides the arrays' device in a warm-up.
  gpu::Overrides overrides;                  ///< From an autotuning config.

 private:
  Call(const ParameterList& list, nb::handle launchGrid);
  void fill(size_t slot, nb::handle name, nb::handle value, IfSet ifSet);
  void addOptions(nb::dict& result) const;

  InlineVector<PyObject*, runtime::kUsualArguments> slots_;  ///< Owned. The parameters, then the options.
  size_t positionalCount_ = 0;
  bool hasOptions_ = false;
};

/// Calls the grid if it is a function. Throws "bad-grid".
runtime::Grid readGrid(const Call& call);

/// For messages: "a float", "an int".
std::string kindOf(nb::handle value);

}  // namespace tilework::python
