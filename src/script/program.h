// A kernel file and the files beside it that it imports, read without Python.
#pragma once

#include <mutex>

#include "script/kernels.h"

namespace tilework::script {

/// Safe to use from several threads, through an Interpreter each.
class Program {
 public:
  /// Reads `text` as the file at `path`. Throws only if it is not Python at all.
  Program(const std::string& path, std::string text);
  /// Also throws "cannot-read".
  static std::shared_ptr<Program> read(const std::string& path);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// In the order of their names.
  std::vector<std::string> kernelNames() const;
  /// Throws "unknown-kernel", or the error that kept the name from being defined.
  Kernel kernel(std::string_view name) const;
  std::shared_ptr<Scope> globals() const { return valueAs<Namespace>(modules_.at(key_))->scope; }
  /// The files that were read from disk by imports.
  const std::vector<std::string>& importedFiles() const { return imported_; }

  /// `name` is dotted, as the file at `importer` spells it. Throws "needs-python".
  Object import(Interpreter& interpreter, std::string_view name, const std::string& importer);
  /// Runs the text, unless a module of that path has been loaded.
  Object load(Interpreter& interpreter, const std::string& path, std::string text);
  /// None unless something has asked the package for it before.
  Object loadedSubmodule(const Namespace& package, std::string_view name) const;
  /// For the scope in which a function is made.
  void noteCaptured(const std::shared_ptr<Scope>& scope);
  /// Marks a list or a dictionary, so that reading any name that holds it throws `cause`.
  void doubt(Doubt& mark, const Error& cause) {
    mark = cause;
    hasDoubts_ = true;
  }
  bool hasDoubts() const { return hasDoubts_; }

  mutable std::recursive_mutex mutex;

 private:
  std::optional<Object> find(Interpreter& interpreter, const std::string& stem);

  std::string path_;
  std::string key_;
  std::map<std::string, Object> modules_;  ///< By one key for all spellings of a path.
  std::map<std::string, Object> byStem_;   ///< The same, as imports have spelt them.
  bool hasDoubts_ = false;
  std::vector<std::string> imported_;
  std::vector<std::weak_ptr<Scope>> captured_;
};

}  // namespace tilework::script
