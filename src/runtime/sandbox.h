// Keeps trial launches from changing their arguments, and gives each the same input.
//
// Where it can, it points the launches at copies of the storages that they write, so that other threads may go on using
// the rest of those storages. Otherwise the trials run in place, and the storages are put back afterwards.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/kernel.h"

namespace tilework::runtime {

/// A launch of a kernel that is to be tried.
struct Trial {
  const Kernel* kernel = nullptr;
  Launch launch;
};

/// The name of a parameter that is an address, or a table of addresses, at which the kernel both reads and writes, and
/// whose memory has no known end and so cannot be saved.
std::optional<std::string> unsavableParameter(const Kernel& kernel, const Launch& launch, Workbench& bench);

class Sandbox {
 public:
  /// Memory that trials may write.
  struct Region {
    Argument memory;        ///< Where the trials find it, and the first argument that writes to it.
    std::string name;       ///< That argument's.
    uint64_t pristine = 0;  ///< Where its first contents are.
    bool isRead = false;

    size_t bytes() const { return memory.end - memory.begin; }
  };

  /// Changes the trials' launches. `isWatched` keeps them in place, for hooks that look at or prepare the arguments.
  Sandbox(Workbench& bench, const std::vector<Trial*>& trials, bool isWatched);

  void resetInputs() const;
  void resetAll() const;
  /// Makes resets independent of what other threads write to the originals. False if they are, or there is no room.
  bool freeze();
  /// Leaves the arguments as they were.
  void finish() const;

  const std::vector<Region>& regions() const { return regions_; }

 private:
  void include(Region region);
  bool moveToCopies(const std::vector<Trial*>& trials);
  void save(Region& region);
  void reset(const Region& region) const;

  Workbench& bench_;
  std::vector<Region> regions_;
  bool isInPlace_;
};

}  // namespace tilework::runtime
