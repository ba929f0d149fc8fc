// Finds the fastest of several ways to do one launch, and leaves the arguments as it found them.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/agreement.h"
#include "runtime/kernel.h"
#include "support/error.h"
#include "support/progress.h"

namespace tilework::runtime {

struct Candidate {
  std::shared_ptr<Kernel> kernel;  ///< Null if `failure` is already set.
  Launch launch;

  std::optional<Error> failure;  ///< Why it was skipped.
  /// The median of its trials; infinite if it had none.
  double seconds = std::numeric_limits<double>::infinity();
};

/// All are optional, are given a candidate's index, and run on the calling thread.
struct TrialHooks {
  std::function<void(size_t)> beforeTrial;
  /// Is trusted to put back what we cannot save.
  std::function<void(size_t, const Error* failure)> afterTrial;
  /// Replaces our timing: is called once for each candidate, runs `trial` at will, and returns seconds.
  std::function<double(const std::function<void()>& trial)> measure;
  /// Prepares the arguments once, as every trial is to find them. Unlike `beforeTrial`, it lets trials run on copies.
  std::function<void(size_t)> beforeRace;
};

struct RaceResult {
  size_t best = 0;
  /// If not, `best` is the first candidate that compiles. Nothing is timed while the stream is captured into a graph,
  /// nor if an argument is `unsavable`.
  bool wasTimed = false;
  std::optional<std::string> unsavable;
  std::vector<Agreement::Dissent> dissents;
};

/// Whether an error rules out one candidate, rather than showing a mistake in the kernel or the launch.
bool onlyRulesOutCandidate(const Error& error);

/// Compiles on all cores and times the candidates, which share a back end and a stream. Throws "no-valid-config" if all
/// are skipped.
RaceResult race(std::vector<Candidate>& candidates, const TrialHooks& hooks, Progress& progress);

}  // namespace tilework::runtime
