#include "script/program.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "frontend/attributes.h"
#include "script/builtins.h"
#include "script/interpreter.h"
#include "script/language.h"
#include "support/files.h"

namespace tilework::script {
namespace {

constexpr int kMostPackageLevels = 32;

/// With its last slash; empty for the current folder.
std::string folderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

bool isFolder(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::string folderAbove(const std::string& folder) {
  const std::string name = folder.substr(0, folder.size() - 1);
  const std::string above = folderOf(name);
  const std::string last = name.substr(above.size());
  std::error_code ignored;
  const bool isPlain = !last.empty() && last != "." && last != ".." && !std::filesystem::is_symlink(name, ignored);
  return isPlain ? above : folder + "../";
}

std::string keyOf(const std::string& path) {
  if (path.starts_with('<')) return path;
  std::error_code failure;
  const std::string key = std::filesystem::weakly_canonical(std::filesystem::absolute(path, failure), failure);
  return failure ? path : key;
}

/// Where the absolute imports of a file inside a package start.
std::string folderAbovePackage(const std::string& path) {
  std::string folder = folderOf(path);
  for (int level = 0; level < kMostPackageLevels && fileInfo(folder + "__init__.py"); ++level)
    folder = folderAbove(folder);
  return folder;
}

}  // namespace

Program::Program(const std::string& path, std::string text) : path_(path), key_(keyOf(path)) {
  Interpreter interpreter(*this);
  load(interpreter, path, std::move(text));
}

std::shared_ptr<Program> Program::read(const std::string& path) {
  errno = 0;
  std::optional<std::string> text = readFile(path);
  if (!text)
    fail(ErrorKind::Environment, "cannot-read", "cannot read {}: {}", path,
         errno != 0 ? std::strerror(errno) : "it is no file");
  return std::make_shared<Program>(path, std::move(*text));
}

// Functions hold the scope of their module or call, which may hold them.
Program::~Program() {
  for (const std::weak_ptr<Scope>& each : captured_) {
    if (const std::shared_ptr<Scope> scope = each.lock()) scope->names.clear();
  }
  for (const auto& [path, module] : modules_) valueAs<Namespace>(module)->scope->names.clear();
}

void Program::noteCaptured(const std::shared_ptr<Scope>& scope) {
  // A lambda in a comprehension is held by a scope further out.
  for (auto each = scope; each->outer != nullptr; each = each->outer) {
    if (captured_.size() == captured_.capacity()) {
      std::erase_if(captured_, [](const std::weak_ptr<Scope>& known) { return known.expired(); });
      captured_.reserve(2 * captured_.size());
    }
    captured_.push_back(each);
  }
}

std::vector<std::string> Program::kernelNames() const {
  const std::lock_guard lock(mutex);
  std::vector<std::string> names;
  for (const auto& [name, binding] : globals()->names) {
    if (const Object* value = std::get_if<Object>(&binding); value != nullptr && kernelOf(*value))
      names.push_back(name);
  }
  return names;
}

Kernel Program::kernel(std::string_view name) const {
  const std::lock_guard lock(mutex);
  const Binding* binding = globals()->find(name);
  if (const Error* error = std::get_if<Error>(binding)) throw Error(*error);
  if (std::optional<Kernel> found = binding != nullptr ? kernelOf(std::get<Object>(*binding)) : std::nullopt)
    return *found;
  const std::vector<std::string> names = kernelNames();
  userError("unknown-kernel", "{} has no jit function '{}'; it has {}", path_, name,
            names.empty() ? "none" : join(names, ", "));
}

Object Program::load(Interpreter& interpreter, const std::string& path, std::string text) {
  const std::string key = keyOf(path);
  if (const auto known = modules_.find(key); known != modules_.end()) return known->second;
  const Site site{parseFile(std::make_shared<const SourceText>(SourceText{path, std::move(text)})),
                  std::make_shared<Scope>()};
  site.scope->names["__name__"] = Object(path);
  const auto members = [this, path, scope = site.scope.get()](Interpreter& in, std::string_view name) {
    std::optional<Object> value = scope->valueOf(name, *this);
    return value || !path.ends_with("/__init__.py") ? value : find(in, folderOf(path).append(name));
  };
  Object module = modules_[key] = wrap(Namespace(path, members, site.scope));
  interpreter.runModule(site);
  return module;
}

std::optional<Object> Program::find(Interpreter& interpreter, const std::string& stem) {
  if (const auto known = byStem_.find(stem); known != byStem_.end()) return known->second;
  const bool isFile = fileInfo(stem + ".py").has_value();
  if (!isFile && !isFolder(stem)) return std::nullopt;
  const std::string path = stem + (isFile ? ".py" : "/__init__.py");
  if (const auto known = modules_.find(keyOf(path)); known != modules_.end()) return byStem_[stem] = known->second;
  std::optional<std::string> text = readFile(path);
  if (!text && isFile) return std::nullopt;
  if (text) imported_.push_back(path);
  const Object module = load(interpreter, path, text.value_or(""));
  return byStem_[stem] = module;
}

Object Program::loadedSubmodule(const Namespace& package, std::string_view name) const {
  const std::string path = package.text();
  const auto known = path.ends_with("/__init__.py") ? byStem_.find(folderOf(path).append(name)) : byStem_.end();
  return known != byStem_.end() ? known->second : Object();
}

Object Program::import(Interpreter& interpreter, std::string_view name, const std::string& importer) {
  const size_t dots = std::min(name.find_first_not_of('.'), name.size());
  std::string_view rest = name.substr(dots);
  const auto takePart = [&] {
    const std::string_view part = rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    return part;
  };
  std::optional<Object> module;
  if (dots > 0) {
    std::string folder = folderOf(importer);
    for (size_t level = 1; level < dots; ++level) folder = folderAbove(folder);
    module = rest.empty() ? find(interpreter, folder.empty() ? "." : folder.substr(0, folder.size() - 1))
                          : find(interpreter, folder.append(takePart()));
  } else {
    const std::string_view top = takePart();
    module = top == "triton" || top == "tilework" ? languagePackage() : standardModule(top);
    for (const std::string& root : {folderOf(path_), folderAbovePackage(path_)}) {
      if (!module && !importer.starts_with('<')) module = find(interpreter, root + std::string(top));
    }
  }
  if (!module) needsPython(strf("importing {}", name));
  while (!rest.empty()) module = frontend::attribute(*interpreter.context, *module, takePart());
  return *module;
}

}  // namespace tilework::script
