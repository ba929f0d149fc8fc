#include "check/address_space.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <string>

namespace tilework::check {
namespace {

constexpr uint64_t kBytesPerCopy = uint64_t{1} << 18;

std::map<uint64_t, Allocation> mappingsOfThisProcess() {
  std::map<uint64_t, Allocation> mappings;
  std::ifstream list("/proc/self/maps");
  if (!list) return {{~uint64_t{0}, {{1, ~uint64_t{0}}}}};
  for (std::string line; std::getline(list, line);) {
    Range range;
    char read = 0;
    char write = 0;
    std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %c%c", &range.begin, &range.end, &read, &write);
    if (read == 'r') mappings[range.end] = {range, write == 'w'};
  }
  return mappings;
}

}  // namespace

std::optional<Allocation> AddressSpace::allocationAt(uint64_t address) {
  if (!remote_ && allocations_.empty()) allocations_ = mappingsOfThisProcess();
  const auto known = allocations_.upper_bound(address);
  if (known != allocations_.end() && known->second.range.begin <= address) return known->second;
  const std::optional<Range> range = remote_ ? remote_->allocationAt(address) : std::nullopt;
  if (!range) return std::nullopt;
  return allocations_[range->end] = {*range};
}

void AddressSpace::flush() {
  for (const auto& [end, copy] : copies_) {
    const auto [first, last] = copy.written;
    if (first >= last) continue;
    remote_->copy(first, reinterpret_cast<uint64_t>(&copy.bytes[first - copy.range.begin]), last - first);
  }
  copies_.clear();
  recent_ = nullptr;
}

uint64_t AddressSpace::reachCopy(uint64_t address, uint64_t bytes, const Range& within, bool writing) {
  if (recent_ == nullptr || !recent_->range.holds(address, bytes)) recent_ = &fetch(address, within);
  if (!recent_->range.holds(address, bytes)) {
    // The storage of another argument ends within this element.
    flush();
    recent_ = &fetch(address, within);
  }
  Range& written = recent_->written;
  if (writing) written = {std::min(written.begin, address), std::max(written.end, address + bytes)};
  return reinterpret_cast<uint64_t>(&recent_->bytes[address - recent_->range.begin]);
}

AddressSpace::Copy& AddressSpace::fetch(uint64_t address, const Range& within) {
  const auto next = copies_.upper_bound(address);
  if (next != copies_.end() && next->second.range.begin <= address) return next->second;
  const uint64_t aligned = address / kBytesPerCopy * kBytesPerCopy;
  Range range{std::max(aligned, within.begin), std::min(aligned + kBytesPerCopy, within.end)};
  if (next != copies_.end()) range.end = std::min(range.end, next->second.range.begin);
  if (next != copies_.begin()) range.begin = std::max(range.begin, std::prev(next)->first);
  Copy copy{range, {range.end, range.begin}, std::vector<char>(range.end - range.begin)};
  remote_->copy(reinterpret_cast<uint64_t>(copy.bytes.data()), range.begin, copy.bytes.size());
  return copies_[range.end] = std::move(copy);
}

}  // namespace tilework::check
