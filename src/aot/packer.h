// Compiles the variants that launches of one signature are likely to want, and one that takes any launch.
#pragma once

#include "aot/signature.h"

namespace tilework::aot {

/// "cpu" stands for all of its instruction sets. Throws "unknown-target".
std::vector<std::string> expandTargets(const std::vector<std::string>& names);

/// The front end gives a GPU and a CPU different IR, so they get a package each. Either is empty without such a target.
struct Packages {
  Package host;
  Package gpu;
  std::vector<bool> isWritten;  ///< For each leaf.
};

Packages pack(const Signature& signature, const std::vector<std::string>& targets);

/// The name and the text of each stage that the best variant passes through.
std::vector<std::pair<std::string, std::string>> stagesOf(const Signature& signature, const std::string& target);

}  // namespace tilework::aot
