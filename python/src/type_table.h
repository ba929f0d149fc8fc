#pragma once

#include <Python.h>

#include <utility>
#include <vector>

namespace tilework::python {

/// Remembers something about the few Python types that a program passes to kernels. Needs the GIL.
template <typename T>
class TypeTable {
 public:
  template <typename Compute>
  T get(PyTypeObject* type, Compute compute) {
    for (const auto& [known, value] : entries_) {
      if (known == type) return value;
    }
    T value = compute();
    if (entries_.size() < kCapacity) {
      Py_INCREF(type);  // For good, so that no other type can take its address.
      entries_.emplace_back(type, value);
    }
    return value;
  }

 private:
  static constexpr size_t kCapacity = 128;
  std::vector<std::pair<PyTypeObject*, T>> entries_;
};

}  // namespace tilework::python
