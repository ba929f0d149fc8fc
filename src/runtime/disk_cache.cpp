#include "runtime/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "support/checksum.h"
#include "support/error.h"
#include "support/files.h"

namespace tilework::runtime {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kSuffix = ".tilework";
constexpr size_t kSealBytes = 16;

std::string headOf(std::string_view key) { return strf("tilework cache {} {}\n{}", kFormatVersion, key.size(), key); }

std::string sealOf(std::string_view content) { return strf("{:016x}", checksum(content)); }

}  // namespace

std::string DiskCache::pathOf(std::string_view key) const {
  const uint64_t hash = checksum(key);
  return strf("{}/{:02x}/{:016x}{}", folder_, hash % kShards, hash, kSuffix);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (!isEnabled()) return std::nullopt;
  const std::string path = pathOf(key);
  const std::optional<std::string> file = readFile(path);
  if (!file || file->size() < kSealBytes) return std::nullopt;
  const std::string_view content(file->data(), file->size() - kSealBytes);
  const std::string head = headOf(key);
  if (!content.starts_with(head) || !file->ends_with(sealOf(content))) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return std::string(content.substr(head.size()));
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (!isEnabled()) return;
  const std::string path = pathOf(key);
  std::string content = headOf(key).append(value);
  content += sealOf(content);
  try {
    writeFile(path, content);
  } catch (const Error&) {
    return;
  }
  trim(path.substr(0, path.rfind('/')));
}

void DiskCache::trim(const std::string& shard) const {
  std::vector<FileInfo> files = listFiles(shard);
  // Drafts that a killed process left behind count as well; other people's files do not.
  std::erase_if(files,
                [&](const FileInfo& file) { return file.path.find(kSuffix, shard.size()) == std::string::npos; });
  std::sort(files.begin(), files.end(), [](const FileInfo& a, const FileInfo& b) { return a.modified > b.modified; });
  int64_t total = 0;
  for (const FileInfo& file : files) {
    total += file.bytes;
    if (total > capacityBytes_ / kShards) std::remove(file.path.c_str());
  }
}

}  // namespace tilework::runtime
