#include "support/private_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace tilework {
namespace {

bool isPrivate(const struct stat& status) {
  return (status.st_uid == geteuid() || status.st_uid == 0) && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::string folderOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

/// Repeats a `read` or a `write` until all of the bytes have gone through.
template <typename Byte, typename Transfer>
bool transferAll(Transfer transfer, int file, Byte* bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    const ssize_t step = transfer(file, bytes + done, count - done);
    if (step > 0) done += step;
    if (step == 0 || (step < 0 && errno != EINTR)) return false;
  }
  return true;
}

}  // namespace

bool isPrivate(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) != 0 || isPrivate(status);
}

std::optional<std::string> readPrivateFile(const std::string& path) {
  // The open file is what gets checked, since its name may lead elsewhere a moment later. A pipe must not block.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  std::optional<std::string> bytes;
  struct stat status {};
  if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && isPrivate(status) && isPrivate(folderOf(path))) {
    bytes.emplace(status.st_size, '\0');
    if (!transferAll(read, file, bytes->data(), bytes->size())) bytes.reset();
  }
  close(file);
  return bytes;
}

bool makePrivateFolder(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    for (size_t slash = 0; slash != std::string::npos;) {
      slash = path.find('/', slash + 1);
      mkdir(path.substr(0, slash).c_str(), S_IRWXU);
    }
    if (stat(path.c_str(), &status) != 0) return false;
  }
  return S_ISDIR(status.st_mode) && isPrivate(status);
}

bool writePrivateFile(const std::string& path, std::string_view bytes) {
  if (!makePrivateFolder(folderOf(path))) return false;
  std::string draft = path + ".XXXXXX";
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return false;
  const bool isWritten = transferAll(write, file, bytes.data(), bytes.size());
  if (close(file) == 0 && isWritten && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  std::remove(draft.c_str());
  return false;
}

}  // namespace tilework
