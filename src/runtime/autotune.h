// Finds the fastest of several ways to do one launch, and leaves the arguments as it found them.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/kernel.h"
#include "support/error.h"

namespace tilework::runtime {

struct Candidate {
  std::shared_ptr<Kernel> kernel;  ///< Null if `failure` is already set.
  Launch launch;

  std::optional<Error> failure;  ///< Why it was skipped.
  /// The median of its trials; infinite if it had none.
  double seconds = std::numeric_limits<double>::infinity();
};

/// All are optional, are given a candidate's index, and run on the calling thread.
struct TuningHooks {
  std::function<void(size_t)> beforeTrial;
  std::function<void(size_t, const Error* failure)> afterTrial;
  /// Replaces our timing: is called once for each candidate, runs `trial` at will, and returns seconds.
  std::function<double(const std::function<void()>& trial)> measure;
};

struct TuningResult {
  size_t best = 0;
  /// False while the stream is captured into a graph; `best` is then the first candidate that compiles.
  bool wasTimed = false;
};

/// Whether an error rules out one candidate, rather than showing a mistake in the kernel or the launch.
bool onlyRulesOutCandidate(const Error& error);

/// Compiles on all cores.
void compileCandidates(std::vector<Candidate>& candidates);

/// Compiles and times the candidates, which share a back end and a stream. Throws "no-valid-config" if all are skipped.
TuningResult autotune(std::vector<Candidate>& candidates, const TuningHooks& hooks = {});

}  // namespace tilework::runtime
