// Chooses among a kernel's configs: from what an earlier process found, or by a race.
#pragma once

#include <mutex>

#include "runtime/race.h"
#include "runtime/tuning_record.h"

namespace tilework::runtime {

struct TuningProblem {
  std::string kernelName;
  /// Text for the kernel's source and the keyed arguments, which must stay the same from one release to the next.
  /// If it is empty, nothing is kept on disk.
  std::string identity;
  struct Config {
    std::string text;
    bool mayReschedule = true;
  };
  std::vector<Config> configs;
  /// Runs the front end for a config, on the calling thread.
  std::function<Candidate(size_t)> prepare;
  TrialHooks hooks;  ///< Their indices are those of configs.
  void (*poll)() = nullptr;
};

struct TuningResult : TuningRecord {
  /// False if nothing could be timed now but may be later, so that the choice should serve this launch alone.
  bool isFinal = true;
  bool fromDisk = false;
};

/// Tunings of one device would disturb each other's times, so its threads take turns. One that has waited may find that
/// its key has been tuned meanwhile.
std::unique_lock<std::recursive_timed_mutex> turnToTune(const Backend& backend, void (*poll)() = nullptr);

/// Warns of configs whose outputs differ. Throws "no-valid-config".
TuningResult autotune(const TuningProblem& problem, const Backend& backend, const Settings& settings);

}  // namespace tilework::runtime
