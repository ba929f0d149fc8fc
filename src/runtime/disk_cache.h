// Keeps compiled code between processes. Any fault is a miss, and any number of processes may share a folder.
//
// An entry is one file: a format tag, the whole key, the value and a checksum. A hash of the key only picks the file's
// name, so a collision is a miss too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tilework::runtime {

class DiskCache {
 public:
  /// With no folder or no capacity, nothing is kept.
  DiskCache(std::string folder, int64_t capacityBytes) : folder_(std::move(folder)), capacityBytes_(capacityBytes) {}

  std::optional<std::string> find(std::string_view key) const;
  /// Makes room by removing the entries that were used longest ago.
  void store(std::string_view key, std::string_view value) const;

  /// Each shard is a folder with an equal share of the capacity, so that making room reads little.
  static constexpr int kShards = 64;

 private:
  bool isEnabled() const { return !folder_.empty() && capacityBytes_ > 0; }
  std::string pathOf(std::string_view key) const;
  void trim(const std::string& shard) const;

  std::string folder_;
  int64_t capacityBytes_;
};

}  // namespace tilework::runtime
