#include "support/files.h"

#include <dirent.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/error.h"

namespace tilework {
namespace {

[[noreturn]] void cannotWrite(const std::string& path, int reason) {
  fail(ErrorKind::Environment, "cannot-write", "cannot write {}: {}", path, std::strerror(reason));
}

void makeParents(const std::string& path) {
  for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0777);
  }
}

}  // namespace

std::optional<std::string> readFile(const std::string& path) {
  const std::optional<FileInfo> info = fileInfo(path);
  if (!info) return std::nullopt;
  std::string bytes(info->bytes, '\0');
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (!file) return std::nullopt;
  const bool complete = std::fread(bytes.data(), 1, bytes.size(), file) == bytes.size();
  std::fclose(file);
  if (!complete) return std::nullopt;
  return bytes;
}

void writeFile(const std::string& path, std::string_view bytes) {
  static std::atomic<int> serial = 0;
  const std::string draft = strf("{}.{}-{}.tmp", path, getpid(), serial++);
  std::FILE* file = std::fopen(draft.c_str(), "wbe");
  if (!file && errno == ENOENT) {
    makeParents(path);
    file = std::fopen(draft.c_str(), "wbe");
  }
  if (!file) cannotWrite(path, errno);
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (std::fclose(file) == 0 && written && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const int reason = errno;
  std::remove(draft.c_str());
  cannotWrite(path, reason);
}

std::optional<FileInfo> fileInfo(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileInfo{path, status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

std::vector<FileInfo> listFiles(const std::string& folder) {
  std::vector<FileInfo> files;
  DIR* listing = opendir(folder.c_str());
  if (!listing) return files;
  while (const dirent* entry = readdir(listing)) {
    if (auto info = fileInfo(strf("{}/{}", folder, std::string_view(entry->d_name)))) files.push_back(std::move(*info));
  }
  closedir(listing);
  return files;
}

TemporaryFolder::TemporaryFolder() {
  const char* parent = std::getenv("TMPDIR");
  path_ = strf("{}/tilework-XXXXXX", parent && *parent ? parent : "/tmp");
  if (!mkdtemp(path_.data())) cannotWrite(path_, errno);
}

TemporaryFolder::~TemporaryFolder() {
  const auto removeOne = [](const char* path, const struct stat*, int, FTW*) { return std::remove(path); };
  nftw(path_.c_str(), removeOne, 4, FTW_DEPTH | FTW_PHYS);
}

}  // namespace tilework
