#include "runtime/sandbox.h"

#include <algorithm>
#include <set>
#include <utility>

#include "support/error.h"

namespace tilework::runtime {
namespace {

/// A copy has its original's place within this many bytes, so that it selects the same variant and meets the caches
/// alike. As much lies on either side, since kernels get away with reading a little past a framework's tensors.
constexpr uint64_t kPeriodBytes = 1 << 16;
constexpr uint64_t kMostTableEntries = 1 << 20;
/// Smaller numbers are null pointers or offsets.
constexpr uint64_t kLowestAddress = 4096;

template <typename Visit>
void forEachPointer(const std::vector<Trial*>& trials, Visit visit) {
  for (Trial* trial : trials) {
    const analysis::Usage& usage = trial->kernel->usage();
    for (size_t i = 0; i < usage.parameters.size(); ++i) {
      Argument& argument = trial->launch.arguments[i];
      if (argument.begin == argument.end) continue;
      visit(argument, trial->kernel->function().parameters[i].name,
            usage.hasForeignPointers || usage.parameters[i].read,
            argument.writable && (usage.hasForeignPointers || usage.parameters[i].written));
    }
  }
}

/// The entries of a table, up to the next table in its storage. Of one without bounds, only the first is sure to exist.
std::vector<uint64_t> entriesOf(size_t index, const Kernel& kernel, const Launch& launch, Workbench& bench) {
  const Argument& table = launch.arguments[index];
  uint64_t end = table.hasBounds() ? table.end : table.bits + sizeof(uint64_t);
  for (size_t other = 0; other < launch.arguments.size(); ++other) {
    const analysis::ParameterUsage& use = kernel.usage().parameters[other];
    const uint64_t start = launch.arguments[other].bits;
    if ((use.leadsToRead || use.leadsToWrite) && start > table.bits) end = std::min(end, start);
  }
  if (table.bits == 0 || end <= table.bits) return {};
  std::vector<uint64_t> entries(std::min((end - table.bits) / sizeof(uint64_t), kMostTableEntries));
  if (!entries.empty())
    bench.copy(reinterpret_cast<uint64_t>(entries.data()), table.bits, entries.size() * sizeof(uint64_t));
  return entries;
}

}  // namespace

std::optional<std::string> unsavableParameter(const Kernel& kernel, const Launch& launch, Workbench& bench) {
  const ir::Function& fn = kernel.function();
  const std::vector<analysis::ParameterUsage>& uses = kernel.usage().parameters;
  std::set<uint64_t> read;
  std::vector<std::pair<uint64_t, size_t>> written;
  for (size_t i = 0; i < uses.size(); ++i) {
    const Argument& argument = launch.arguments[i];
    if (uses[i].read) read.insert(argument.bits);
    if (uses[i].written && !argument.hasBounds()) written.emplace_back(argument.bits, i);
    if (!uses[i].leadsToRead && !uses[i].leadsToWrite) continue;
    const bool isTable = fn.element(fn.body().args[i]) == ir::Scalar::Ptr;
    for (const uint64_t address : isTable ? entriesOf(i, kernel, launch, bench) : std::vector{argument.bits}) {
      if (uses[i].leadsToRead) read.insert(address);
      if (uses[i].leadsToWrite) written.emplace_back(address, i);
    }
  }
  for (const auto& [address, parameter] : written) {
    bool isRead = read.contains(address);
    bool isSaved = false;
    for (size_t i = 0; i < uses.size(); ++i) {
      const Argument& holder = launch.arguments[i];
      if (address < holder.begin || address >= holder.end) continue;
      isRead |= uses[i].read;
      isSaved |= holder.writable && kernel.usage().hasForeignPointers;
    }
    if (isRead && !isSaved && address >= kLowestAddress) return fn.parameters[parameter].name;
  }
  return std::nullopt;
}

Sandbox::Sandbox(Workbench& bench, const std::vector<Trial*>& trials, bool isWatched)
    : bench_(bench), isInPlace_(isWatched) {
  forEachPointer(trials, [&](const Argument& argument, const std::string& name, bool, bool isWritten) {
    if (isWritten) include({argument, name});
  });
  forEachPointer(trials, [&](const Argument& argument, const std::string&, bool isRead, bool) {
    for (Region& region : regions_) {
      if (!region.memory.overlaps(argument)) continue;
      region.isRead |= isRead;
      const bool isWithin = region.memory.begin <= argument.begin && argument.end <= region.memory.end;
      isInPlace_ |= !isWithin || argument.extent != Extent::Storage;
    }
  });
  // Pointers that a kernel finds in memory lead to the originals.
  for (const Trial* trial : trials) isInPlace_ |= trial->kernel->usage().hasForeignPointers;
  isInPlace_ = isInPlace_ || !moveToCopies(trials);
  if (!isInPlace_) return;
  for (Region& region : regions_) save(region);
}

void Sandbox::include(Region region) {
  for (auto known = regions_.begin(); known != regions_.end();) {
    if (!known->memory.overlaps(region.memory)) {
      ++known;
      continue;
    }
    known->memory.begin = std::min(known->memory.begin, region.memory.begin);
    known->memory.end = std::max(known->memory.end, region.memory.end);
    // A storage that is written as several types can be compared as none of them.
    if (known->memory.element != region.memory.element) known->memory.element = ir::Scalar::Ptr;
    region = std::move(*known);
    known = regions_.erase(known);
  }
  regions_.push_back(std::move(region));
}

bool Sandbox::moveToCopies(const std::vector<Trial*>& trials) {
  std::vector<uint64_t> distances;
  for (const Region& region : regions_) {
    const uint64_t space = bench_.allocate((region.bytes() / kPeriodBytes + 4) * kPeriodBytes);
    if (space == 0) return false;
    distances.push_back(space + kPeriodBytes + (region.memory.begin - space) % kPeriodBytes - region.memory.begin);
  }
  const auto move = [](Argument& argument, uint64_t distance) {
    for (uint64_t* address : {&argument.bits, &argument.begin, &argument.end}) *address += distance;
  };
  forEachPointer(trials, [&](Argument& argument, const std::string&, bool, bool) {
    const auto holder = std::ranges::find_if(regions_, [&](const Region& r) { return r.memory.overlaps(argument); });
    if (holder != regions_.end()) move(argument, distances[holder - regions_.begin()]);
  });
  for (size_t i = 0; i < regions_.size(); ++i) {
    regions_[i].pristine = regions_[i].memory.begin;
    move(regions_[i].memory, distances[i]);
  }
  return true;
}

// A framework's allocator may hold all of the device's memory.
void Sandbox::save(Region& region) {
  region.pristine = bench_.allocate(region.bytes());
  if (region.pristine == 0) region.pristine = bench_.allocateOnHost(region.bytes());
  if (region.pristine == 0) {
    fail(ErrorKind::Environment, "out-of-memory", "there is no memory to save the {} bytes of '{}' while tuning",
         region.bytes(), region.name);
  }
  bench_.copy(region.pristine, region.memory.begin, region.bytes());
}

void Sandbox::reset(const Region& region) const { bench_.copy(region.memory.begin, region.pristine, region.bytes()); }

void Sandbox::resetInputs() const {
  for (const Region& region : regions_) {
    if (region.isRead) reset(region);
  }
}

void Sandbox::resetAll() const {
  for (const Region& region : regions_) reset(region);
}

bool Sandbox::freeze() {
  if (isInPlace_) return false;
  for (Region& region : regions_) {
    const uint64_t space = bench_.allocate(region.bytes());
    if (space == 0) return false;
    bench_.copy(space, std::exchange(region.pristine, space), region.bytes());
  }
  return true;
}

void Sandbox::finish() const {
  if (isInPlace_) resetAll();
}

}  // namespace tilework::runtime
