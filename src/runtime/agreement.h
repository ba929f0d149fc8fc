// Finds the candidates whose output is not that of the others, as when a mask is missing for one block size.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/sandbox.h"

namespace tilework::runtime {

/// Large outputs are compared in samples, so that this adds little to the time of tuning.
class Agreement {
 public:
  Agreement(Workbench& bench, const Sandbox& sandbox);

  /// Reads what a candidate has left in the sandbox, which had been reset.
  void add(size_t candidate);

  struct Dissent {
    size_t candidate = 0;
    size_t reference = 0;  ///< The first of the largest group that agrees.
    size_t agreeing = 0;   ///< The size of that group.
    std::string evidence;  ///< Such as "out[96] is 0, not 1.5".
  };
  std::vector<Dissent> dissents() const;

 private:
  /// For each region, its sampled pieces end to end.
  using Sample = std::vector<std::string>;
  struct Group {
    Sample sample;
    std::vector<size_t> members;
  };

  Sample take(bool isPristine) const;
  std::optional<std::string> differenceBetween(const Sample& found, const Sample& expected) const;

  Workbench& bench_;
  const Sandbox& sandbox_;
  Sample pristine_;
  std::vector<Group> groups_;
};

}  // namespace tilework::runtime
