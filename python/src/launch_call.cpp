#include "launch_call.h"

#include <algorithm>
#include <array>
#include <climits>

#include "support/error.h"
#include "text.h"

namespace tilework::python {
namespace {

/// The options in their order, and then those of Triton's that have no bearing on our code.
const auto& optionNames() {
  static const std::array names{intern("num_warps"),
                                intern("num_stages"),
                                intern("maxnreg"),
                                intern("enable_fp_fusion"),
                                intern("debug"),
                                intern("launch_cooperative_grid"),
                                intern("ptx_options"),
                                intern("arch"),
                                intern("extern_libs"),
                                intern("num_ctas"),
                                intern("launch_pdl"),
                                intern("sanitize_overflow"),
                                intern("enable_reflect_ftz"),
                                intern("waves_per_eu"),
                                intern("matrix_instr_nonkdim"),
                                intern("kpack"),
                                intern("allow_flush_denorm"),
                                intern("schedule_hint")};
  return names;
}

int optionIndex(nb::handle name) {
  const auto& names = optionNames();
  const auto* found = std::find_if(names.begin(), names.end(), [&](nb::handle known) { return known.is(name); });
  return found == names.end() ? -1 : static_cast<int>(found - names.begin());
}

bool isInterned(nb::handle name) { return PyUnicode_CheckExact(name.ptr()) && PyUnicode_CHECK_INTERNED(name.ptr()); }

void setItem(nb::dict& dictionary, nb::handle name, nb::handle value) {
  if (value && PyDict_SetItem(dictionary.ptr(), name.ptr(), value.ptr()) != 0) throw nb::python_error();
}

int readExtent(nb::handle extent) {
  int small = 0;
  if (PyLong_CheckExact(extent.ptr()) && nb::try_cast(extent, small, false) && small >= 0) return small;
  const Py_ssize_t value = PyNumber_AsSsize_t(extent.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    userError("bad-grid", "a grid holds integers, not {}", kindOf(extent));
  }
  if (value < 0 || value > INT_MAX) {
    userError("bad-grid", "a grid's extents are from 0 to 2^31 - 1, not {}", textOf(extent));
  }
  return static_cast<int>(value);
}

}  // namespace

nb::handle intern(const char* text) { return PyUnicode_InternFromString(text); }

nb::handle nameOf(Option option) { return optionNames()[static_cast<size_t>(option)]; }

int ParameterList::indexOf(nb::handle name, size_t hint) const {
  for (size_t i = hint; i < items.size(); ++i) {
    if (items[i].name.is(name)) return static_cast<int>(i);
  }
  for (size_t i = 0; i < hint; ++i) {
    if (items[i].name.is(name)) return static_cast<int>(i);
  }
  return -1;
}

Call::Call(const ParameterList& list, nb::handle launchGrid)
    : parameters(list), grid(launchGrid), slots_(list.items.size() + kOptionCount, nullptr) {}

// Delegating makes the destructor run if this one throws.
Call::Call(const ParameterList& parameters, nb::handle grid, PyObject* const* arguments, size_t positionalCount,
           PyObject* keywordNames)
    : Call(parameters, grid) {
  if (positionalCount > parameters.positionalCount) {
    userError("argument-count", "{} takes {} positional arguments, not {}", parameters.kernelName,
              parameters.positionalCount, positionalCount);
  }
  positionalCount_ = positionalCount;
  for (size_t i = 0; i < positionalCount; ++i) slots_[i] = Py_NewRef(arguments[i]);
  for (Py_ssize_t i = 0; keywordNames && i < PyTuple_GET_SIZE(keywordNames); ++i) {
    set(PyTuple_GET_ITEM(keywordNames, i), arguments[positionalCount + i]);
  }
}

Call::Call(const Call& other)
    : parameters(other.parameters),
      grid(other.grid),
      isWarmup(other.isWarmup),
      target(other.target),
      overrides(other.overrides),
      slots_(other.slots_),
      positionalCount_(other.positionalCount_),
      hasOptions_(other.hasOptions_) {
  for (PyObject* slot : slots_) Py_XINCREF(slot);
}

Call::~Call() {
  for (PyObject* slot : slots_) Py_XDECREF(slot);
}

void Call::set(nb::handle name, nb::handle value, IfSet ifSet) {
  if (!isInterned(name)) {
    PyObject* exact = PyUnicode_FromObject(name.ptr());
    if (!exact) throw nb::python_error();
    PyUnicode_InternInPlace(&exact);
    return set(nb::steal(exact), value, ifSet);
  }
  const int parameter = parameters.indexOf(name, positionalCount_);
  const int option = optionIndex(name);
  if (parameter < 0 && option < 0) {
    userError("unknown-argument", "{} has no parameter {}, and no launch option has that name", parameters.kernelName,
              textOf(nb::repr(name)));
  }
  if (parameter >= 0) fill(parameter, name, value, ifSet);
  if (static_cast<size_t>(option) >= kOptionCount) return;
  fill(parameters.items.size() + option, name, value, ifSet);
  hasOptions_ = true;
}

void Call::fill(size_t slot, nb::handle name, nb::handle value, IfSet ifSet) {
  if (slots_[slot] && ifSet == IfSet::Refuse) {
    userError("duplicate-argument", "{} gets '{}' twice, from the call or from an autotuning config",
              parameters.kernelName, textOf(name));
  }
  Py_XDECREF(std::exchange(slots_[slot], Py_NewRef(value.ptr())));
}

void Call::addOptions(nb::dict& result) const {
  for (size_t i = 0; i < kOptionCount; ++i) setItem(result, optionNames()[i], slots_[parameters.items.size() + i]);
}

nb::dict Call::named() const {
  auto result = nb::steal<nb::dict>(PyDict_Copy(parameters.blank.ptr()));
  if (!result.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < parameters.items.size(); ++i) {
    const nb::handle name = parameters.items[i].name;
    if (const nb::handle value = (*this)[i]) {
      setItem(result, name, value);
    } else {
      nb::del(result[name]);
    }
  }
  addOptions(result);
  return result;
}

nb::dict Call::keywords() const {
  nb::dict result;
  for (size_t i = positionalCount_; i < parameters.items.size(); ++i) {
    setItem(result, parameters.items[i].name, slots_[i]);
  }
  addOptions(result);
  return result;
}

runtime::Grid readGrid(const Call& call) {
  runtime::Grid grid{1, 1, 1};
  if (call.isWarmup && call.grid.is_none()) return grid;
  const bool isFunction = Py_TYPE(call.grid.ptr())->tp_call != nullptr;
  const nb::object given = isFunction ? call.grid(call.named()) : nb::borrow(call.grid);
  if (!PyTuple_Check(given.ptr()) && !PyList_Check(given.ptr())) return {readExtent(given), 1, 1};
  const nb::tuple extents = PyTuple_Check(given.ptr()) ? nb::borrow<nb::tuple>(given) : nb::tuple(given);
  if (extents.empty() || extents.size() > grid.size()) {
    userError("bad-grid", "a grid has one to three extents, not {}", extents.size());
  }
  for (size_t axis = 0; axis < extents.size(); ++axis) grid[axis] = readExtent(PyTuple_GET_ITEM(extents.ptr(), axis));
  return grid;
}

std::string kindOf(nb::handle value) {
  if (value.is_none()) return "None";
  const std::string_view name = Py_TYPE(value.ptr())->tp_name;
  return strf("{} {}", name.find_first_of("aeiouAEIOU") == 0 ? "an" : "a", name);
}

}  // namespace tilework::python
