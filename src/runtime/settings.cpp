#include "runtime/settings.h"

#include <cstdlib>

#include "support/error.h"

namespace tilework::runtime {
namespace {

/// Leaves out empty items, and spaces around the others.
std::vector<std::string> split(const std::string& list, char separator) {
  std::vector<std::string> items;
  for (size_t start = 0; start < list.size();) {
    const std::string item = list.substr(start, list.find(separator, start) - start);
    start += item.size() + 1;
    const size_t first = item.find_first_not_of(' ');
    if (first != std::string::npos) items.push_back(item.substr(first, item.find_last_not_of(' ') + 1 - first));
  }
  return items;
}

uint32_t transformationsIn(const char* variable) {
  uint32_t bits = 0;
  for (const std::string& name : split(environmentVariable(variable), ',')) bits |= gpu::Overrides::bitsNamed(name);
  return bits;
}

/// Inductor and Helion name a folder for each GPU, such as ".../triton/3", but ranks are to share their kernels.
std::string withoutDeviceNumber(std::string folder) {
  const size_t end = folder.find_last_not_of("0123456789") + 1;
  if (end < folder.size() && std::string_view(folder).substr(0, end).ends_with("/triton/")) folder.resize(end - 1);
  return folder;
}

std::string findCacheFolder() {
  const std::pair<const char*, const char*> choices[] = {{"TILEWORK_CACHE_DIR", ""},
                                                         {"TRITON_CACHE_DIR", "/tilework"},
                                                         {"TRITON_HOME", "/.triton/cache/tilework"},
                                                         {"XDG_CACHE_HOME", "/tilework"},
                                                         {"HOME", "/.cache/tilework"}};
  for (const auto& [variable, rest] : choices) {
    const std::string folder = environmentVariable(variable);
    if (folder.empty()) continue;
    return (std::string_view(variable) == "TRITON_CACHE_DIR" ? withoutDeviceNumber(folder) : folder) + rest;
  }
  return {};
}

int64_t parseMegabytes(const std::string& text) {
  if (text.size() > 9 || text.find_first_not_of("0123456789") != std::string::npos) {
    fail(ErrorKind::Environment, "bad-setting", "TILEWORK_CACHE_MB must be a number of megabytes, not '{}'", text);
  }
  return std::stoll(text) << 20;
}

nvidia::AssemblerPlaces findAssemblerPlaces() {
  nvidia::AssemblerPlaces places{.setting = environmentVariable("TILEWORK_PTXAS")};
  if (places.setting.empty()) places.setting = environmentVariable("TRITON_PTXAS_PATH");
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const std::string root = environmentVariable(variable); !root.empty()) {
      places.toolFolders.push_back(root + "/bin");
    }
  }
  places.toolFolders.emplace_back("/usr/local/cuda/bin");
  for (std::string& folder : searchPath()) places.toolFolders.push_back(std::move(folder));
  return places;
}

}  // namespace

std::string environmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::vector<std::string> searchPath() { return split(environmentVariable("PATH"), ':'); }

Settings Settings::fromEnvironment() {
  Settings settings{.cacheFolder = findCacheFolder(),
                    .dumpFolder = environmentVariable("TILEWORK_DUMP_DIR"),
                    .overrides = {transformationsIn("TILEWORK_DISABLE"), transformationsIn("TILEWORK_FORCE")},
                    .assemblerPlaces = findAssemblerPlaces(),
                    .assemblerOptions = environmentVariable("PTXAS_OPTIONS")};
  if (const std::string cap = environmentVariable("TILEWORK_CACHE_MB"); !cap.empty()) {
    settings.cacheBytes = parseMegabytes(cap);
  }
  if (environmentVariable("TRITON_ALWAYS_COMPILE") == "1") settings.cacheBytes = 0;
  return settings;
}

}  // namespace tilework::runtime
