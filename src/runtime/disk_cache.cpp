#include "runtime/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "support/checksum.h"
#include "support/error.h"
#include "support/private_files.h"
#include "support/warning.h"

namespace tilework::runtime {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kSuffix = ".tilework";
constexpr size_t kSealBytes = 16;
constexpr int kBytesPerByteOfTuning = 16;
/// After this long, whoever is compiling the same code has probably been stopped in a debugger.
constexpr double kPatienceSeconds = 30;

std::string headOf(std::string_view key) { return strf("tilework cache {} {}\n{}", kFormatVersion, key.size(), key); }

std::string sealOf(std::string_view content) { return strf("{:016x}", checksum(content)); }

std::vector<FileInfo> entriesIn(const std::string& shard) {
  std::vector<FileInfo> files = listFiles(shard);
  std::erase_if(files,
                [&](const FileInfo& file) { return file.path.find(kSuffix, shard.size()) == std::string::npos; });
  return files;
}

/// Where others can write, as in a cluster's scratch space, each user gets a folder of their own.
std::string privateFolder(const Settings& settings, std::string_view name) {
  std::string folder = settings.cacheFolder;
  if (folder.empty()) return {};
  if (!isPrivate(folder)) append(folder, "/user-{}", geteuid());
  if (isPrivate(folder)) append(folder, "/{}", name);
  if (isPrivate(folder)) return folder;
  static std::atomic<bool> hasWarned = false;
  if (!hasWarned.exchange(true)) warn(strf("nothing is cached, since other users can write to {}", folder));
  return {};
}

}  // namespace

DiskCache::DiskCache(std::string folder, int64_t capacityBytes)
    : folder_(std::move(folder)), capacityBytes_(capacityBytes) {}

DiskCache DiskCache::ofCode(const Settings& settings) {
  return {privateFolder(settings, "code"), settings.cacheBytes - settings.cacheBytes / kBytesPerByteOfTuning};
}

DiskCache DiskCache::ofTuning(const Settings& settings) {
  return {privateFolder(settings, "tuning"), settings.cacheBytes / kBytesPerByteOfTuning};
}

std::string DiskCache::shardAt(uint64_t number) const { return strf("{}/{:02x}", folder_, number % kShards); }

std::string DiskCache::pathOf(std::string_view key) const {
  const uint64_t hash = checksum(key);
  return strf("{}/{:016x}{}", shardAt(hash), hash, kSuffix);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (!isEnabled()) return std::nullopt;
  const std::string path = pathOf(key);
  const std::string head = headOf(key);
  const std::optional<std::string> file = readPrivateFile(path);
  if (!file || file->size() < kSealBytes) return std::nullopt;
  const std::string_view content(file->data(), file->size() - kSealBytes);
  if (!content.starts_with(head) || !file->ends_with(sealOf(content))) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return std::string(content.substr(head.size()));
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (!isEnabled()) return;
  std::string content = headOf(key).append(value);
  content += sealOf(content);
  if (writePrivateFile(pathOf(key), content)) trim(shardAt(checksum(key)));
}

FileLock DiskCache::claim(std::string_view key, double patienceSeconds, void (*poll)()) const {
  if (!isEnabled() || !makePrivateFolder(folder_)) return {};
  return {folder_ + "/locks", checksum(key), patienceSeconds, poll};
}

bool DiskCache::findOrMake(std::string_view key, const std::function<bool(std::string_view)>& accept,
                           const std::function<std::string()>& make) const {
  const auto isFound = [&] {
    const std::optional<std::string> value = find(key);
    return value && accept(*value);
  };
  if (isFound()) return true;
  const FileLock lock = claim(key, kPatienceSeconds);
  if (isFound()) return true;
  store(key, make());
  return false;
}

std::vector<FileInfo> DiskCache::entries() const {
  std::vector<FileInfo> files;
  for (int shard = 0; shard < kShards && !folder_.empty(); ++shard) {
    for (FileInfo& file : entriesIn(shardAt(shard))) files.push_back(std::move(file));
  }
  return files;
}

void DiskCache::clear() const {
  for (const FileInfo& file : entries()) {
    if (std::remove(file.path.c_str()) == 0 || errno == ENOENT) continue;
    fail(ErrorKind::Environment, "cannot-write", "cannot remove {}: {}", file.path, std::strerror(errno));
  }
}

void DiskCache::trim(const std::string& shard) const {
  std::vector<FileInfo> files = entriesIn(shard);
  std::sort(files.begin(), files.end(), [](const FileInfo& a, const FileInfo& b) { return a.modified > b.modified; });
  int64_t kept = 0;
  for (const FileInfo& file : files) {
    if (kept + file.bytes <= capacityBytes_ / kShards) {
      kept += file.bytes;
    } else {
      std::remove(file.path.c_str());
    }
  }
}

}  // namespace tilework::runtime
