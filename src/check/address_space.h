// The memory that a kernel's addresses stand for: this process's own, or a device's, which is copied as it is touched.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

namespace tilework::check {

/// The addresses from `begin` up to, but without, `end`.
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  bool holds(uint64_t address, uint64_t bytes) const {
    return address >= begin && address < end && end - address >= bytes;
  }
  bool overlaps(const Range& other) const { return begin < other.end && other.begin < end; }
};

struct Allocation {
  Range range;
  bool writable = true;
};

struct RemoteMemory {
  /// In either direction, and finished when it returns.
  std::function<void(uint64_t to, uint64_t from, uint64_t bytes)> copy;
  std::function<std::optional<Range>(uint64_t address)> allocationAt;
};

class AddressSpace {
 public:
  explicit AddressSpace(const std::optional<RemoteMemory>& remote) : remote_(remote) {}

  /// Where those bytes, which lie `within` an allocation, are in this process until the next call.
  uint64_t reach(uint64_t address, uint64_t bytes, const Range& within, bool writing) {
    return remote_ ? reachCopy(address, bytes, within, writing) : address;
  }
  /// For an address that no argument covers.
  std::optional<Allocation> allocationAt(uint64_t address);
  /// Gives the device what has been written.
  void flush();

 private:
  struct Copy {
    Range range;
    Range written;
    std::vector<char> bytes;
  };

  uint64_t reachCopy(uint64_t address, uint64_t bytes, const Range& within, bool writing);
  Copy& fetch(uint64_t address, const Range& within);

  const std::optional<RemoteMemory>& remote_;
  std::map<uint64_t, Copy> copies_;  ///< By their ends. They never overlap, even where arguments do.
  Copy* recent_ = nullptr;
  std::map<uint64_t, Allocation> allocations_;  ///< By their ends.
};

}  // namespace tilework::check
