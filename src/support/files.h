// Whole files and folders.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilework {

std::optional<std::string> readFile(const std::string& path);

/// Makes missing folders. Readers see the old file or the new one, never a part. Throws "cannot-write".
void writeFile(const std::string& path, std::string_view bytes);

struct FileInfo {
  std::string path;
  int64_t bytes = 0;
  int64_t modified = 0;  ///< In nanoseconds.
};

/// Nothing unless `path` leads to a regular file.
std::optional<FileInfo> fileInfo(const std::string& path);
/// The regular files of a folder, in no fixed order.
std::vector<FileInfo> listFiles(const std::string& folder);

/// A private folder that is removed, with its files, at the end of a scope.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace tilework
