// Tells warps that spin from those whose loops poll memory but still get somewhere.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "sim/program.h"

namespace tilework::sim {

struct Warp;

/// Watches the warps' loops for a while, in which global memory must not change.
class SpinWatch {
 public:
  explicit SpinWatch(const Kernel& kernel) : kernel_(kernel) {}

  /// The warp has taken the backward branch at `pc`.
  void noteTrip(const Warp& warp, uint32_t pc);
  /// Whether each warp that loops has repeated a trip, with nothing changed that could end its loop.
  bool allRepeat() const;

 private:
  struct History {
    std::map<uint32_t, uint64_t> fingerprints;  ///< Of each loop's last trip.
    bool repeats = false;
  };

  /// The registers that the loop's branches and accesses depend on. A count of its trips is not among them.
  const std::vector<Reg>& steeringRegisters(uint32_t pc);

  const Kernel& kernel_;
  std::map<uint32_t, std::vector<Reg>> steering_;
  std::map<const Warp*, History> histories_;
};

}  // namespace tilework::sim
