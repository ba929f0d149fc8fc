#include "runtime/sandbox.h"

#include <algorithm>

#include "support/error.h"

namespace tilework::runtime {
namespace {

/// A copy has its original's place within this many bytes, so that it selects the same variant and meets the caches
/// alike. As much lies on either side, since kernels get away with reading a little past a framework's tensors.
constexpr uint64_t kPeriodBytes = 1 << 16;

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

}  // namespace

std::optional<std::string> unsavableParameter(const Kernel& kernel, const Launch& launch) {
  const std::vector<analysis::ParameterUsage>& uses = kernel.usage().parameters;
  for (size_t output = 0; output < uses.size(); ++output) {
    const Argument& written = launch.arguments[output];
    if (!uses[output].written || written.hasBounds() || written.bits == 0) continue;
    for (size_t input = 0; input < uses.size(); ++input) {
      const Argument& read = launch.arguments[input];
      const bool meets = read.bits == written.bits || (read.begin <= written.bits && written.bits < read.end);
      if (uses[input].read && meets) return kernel.function().parameters[output].name;
    }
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

void Sandbox::finish() const {
  if (isInPlace_) resetAll();
}

}  // namespace tilework::runtime
