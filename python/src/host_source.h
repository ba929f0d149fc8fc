// The text of a Python function, and its syntax tree.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>

#include "frontend/ast.h"

namespace tilework::python {

class Source {
 public:
  /// Keeps the lines of the function's file as they are now. It does not keep the function, which would be a cycle.
  explicit Source(nanobind::handle function);
  /// Takes `text` in place of the function's own.
  Source(nanobind::handle function, const nanobind::str& text);

  /// Parses at the first call. Throws if Python had no source for the function.
  const std::shared_ptr<const frontend::ast::Function>& syntax();
  /// From `def` on, as if it stood at the top level.
  std::string text();

  nanobind::object vocabulary;  ///< Null for Triton's; see frontend/vocabulary.cpp.

 private:
  std::string path_;
  std::string name_;  ///< That the text must define, unless it is empty.
  int firstLine_ = 0;
  nanobind::list lines_;
  std::shared_ptr<const frontend::ast::Function> syntax_;
};

void bindSource(nanobind::module_& module);

}  // namespace tilework::python
