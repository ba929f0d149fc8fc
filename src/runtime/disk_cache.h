// Keeps results between processes. Any fault is a miss, and any number of a user's processes may share a folder.
//
// An entry is one file: a format tag, the whole key, the value and a checksum. A hash of the key only picks the file's
// name, so a collision is a miss too. Tuning results outlive releases, so every version of this form must stay
// readable.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/settings.h"
#include "support/file_lock.h"
#include "support/files.h"

namespace tilework::runtime {

class DiskCache {
 public:
  /// With no folder or no capacity, nothing is kept.
  DiskCache(std::string folder, int64_t capacityBytes);
  /// Each has a folder and a share of the capacity, so that new code never pushes tuning results out.
  static DiskCache ofCode(const Settings& settings);
  static DiskCache ofTuning(const Settings& settings);

  std::optional<std::string> find(std::string_view key) const;
  /// Makes room by removing the entries that were used longest ago.
  void store(std::string_view key, std::string_view value) const;
  /// Waits while another thread or process holds the same key, as it does while it makes the entry.
  FileLock claim(std::string_view key, double patienceSeconds, void (*poll)() = nullptr) const;
  /// Offers the entry to `accept`. Unless that returns true, stores what `make` gives. Of all who lack an entry at the
  /// same time, one makes it. Returns whether it was found.
  bool findOrMake(std::string_view key, const std::function<bool(std::string_view)>& accept,
                  const std::function<std::string()>& make) const;

  /// Empty if nothing is kept.
  const std::string& folder() const { return folder_; }
  int64_t capacityBytes() const { return capacityBytes_; }
  /// With the drafts that killed processes left behind, and without files that are not ours.
  std::vector<FileInfo> entries() const;
  /// Throws "cannot-write" if an entry stays.
  void clear() const;

  /// Each shard is a folder with an equal share of the capacity, so that making room reads little.
  static constexpr int kShards = 64;

 private:
  bool isEnabled() const { return !folder_.empty() && capacityBytes_ > 0; }
  std::string shardAt(uint64_t number) const;
  std::string pathOf(std::string_view key) const;
  void trim(const std::string& shard) const;

  std::string folder_;
  int64_t capacityBytes_;
};

}  // namespace tilework::runtime
