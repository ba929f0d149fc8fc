#include "runtime/autotune.h"

#include <algorithm>
#include <exception>

#include "support/process.h"

namespace tilework::runtime {
namespace {

/// Copies of the memory that trials may write.
class Snapshot {
 public:
  Snapshot(Workbench& bench, const std::vector<Candidate>& candidates) : bench_(bench) {
    std::vector<Argument> read;
    for (const Candidate& candidate : candidates) {
      if (candidate.failure) continue;
      const analysis::Usage& usage = candidate.kernel->usage();
      for (size_t i = 0; i < usage.parameters.size(); ++i) {
        const Argument& argument = candidate.launch.arguments[i];
        if (usage.hasForeignPointers || usage.parameters[i].read) read.push_back(argument);
        if (usage.hasForeignPointers || usage.parameters[i].written) include(argument);
      }
    }
    for (Region& region : regions_) {
      region.isRead =
          std::any_of(read.begin(), read.end(), [&](const Argument& r) { return r.overlaps(region.memory); });
      region.saved = bench_.allocate(region.bytes());
      bench_.copy(region.saved, region.memory.begin, region.bytes());
    }
  }

  /// Gives the next trial the same input as the first.
  void restoreInputs() const {
    for (const Region& region : regions_) {
      if (region.isRead) restore(region);
    }
  }

  /// Outputs too, since another candidate may write what the best one leaves alone.
  void restoreAll() const {
    for (const Region& region : regions_) restore(region);
  }

 private:
  struct Region {
    Argument memory;
    uint64_t saved = 0;
    bool isRead = false;

    size_t bytes() const { return memory.end - memory.begin; }
  };

  void include(const Argument& argument) {
    const auto covers = [&](const Region& r) {
      return r.memory.begin <= argument.begin && argument.end <= r.memory.end;
    };
    if (argument.begin == argument.end || !argument.writable) return;
    if (std::none_of(regions_.begin(), regions_.end(), covers)) regions_.push_back({argument});
  }

  void restore(const Region& region) const { bench_.copy(region.memory.begin, region.saved, region.bytes()); }

  Workbench& bench_;
  std::vector<Region> regions_;
};

/// Candidates take turns, so that a drifting clock treats them alike, and those far behind drop out early.
class Race {
 public:
  Race(std::vector<Candidate>& candidates, const TuningHooks& hooks, Workbench& bench, const Snapshot& snapshot)
      : candidates_(candidates), hooks_(hooks), bench_(bench), snapshot_(snapshot), samples_(candidates.size()) {
    for (size_t index = 0; index < candidates.size(); ++index) {
      const Candidate& candidate = candidates[index];
      if (candidate.failure) continue;
      unlessRuledOut(index, [&] { candidate.kernel->compile(candidate.launch).executable->load(); });
      if (!candidate.failure) running_.push_back(index);
    }
  }

  void run() {
    if (hooks_.measure) return runUsersMeasure();
    const double budget = kSecondsPerCandidate * static_cast<double>(running_.size());
    for (int round = 1; round <= kMaxRounds; ++round) {
      for (const size_t index : running_) unlessRuledOut(index, [&] { sample(index); });
      dropLaggards(round);
      // Only very slow kernels are judged by fewer rounds than it takes to warm up.
      if (running_.size() < 2 || spent_ > (round < kSettledRound ? 20 * budget : budget)) break;
    }
  }

 private:
  static constexpr int kMaxRounds = 25;
  static constexpr int kSettledRound = 3;
  static constexpr double kSecondsPerCandidate = 0.025;

  void runUsersMeasure() {
    for (const size_t index : running_) {
      Candidate& candidate = candidates_[index];
      const auto launch = [&] { candidate.kernel->launch(candidate.launch); };
      unlessRuledOut(index, [&] { candidate.seconds = hooks_.measure([&] { trial(index, launch); }); });
    }
  }

  void sample(size_t index) {
    Candidate& candidate = candidates_[index];
    std::vector<double>& samples = samples_[index];
    trial(index, [&] { samples.push_back(bench_.secondsOf([&] { candidate.kernel->launch(candidate.launch); })); });
    spent_ += samples.back();
    std::sort(samples.begin(), samples.end());
    candidate.seconds = samples[(samples.size() - 1) / 2];
  }

  void trial(size_t index, const std::function<void()>& launch) {
    if (const auto poll = candidates_[index].launch.poll) poll();
    snapshot_.restoreInputs();
    if (hooks_.beforeTrial) hooks_.beforeTrial(index);
    try {
      launch();
    } catch (const Error& error) {
      if (hooks_.afterTrial) hooks_.afterTrial(index, &error);
      throw;
    }
    if (hooks_.afterTrial) hooks_.afterTrial(index, nullptr);
  }

  void unlessRuledOut(size_t index, const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      if (!onlyRulesOutCandidate(error)) throw;
      candidates_[index].failure = error;
      candidates_[index].seconds = std::numeric_limits<double>::infinity();
    }
  }

  void dropLaggards(int round) {
    std::erase_if(running_, [&](size_t index) { return candidates_[index].failure.has_value(); });
    if (round < kSettledRound) return;
    double best = std::numeric_limits<double>::infinity();
    for (const size_t index : running_) best = std::min(best, candidates_[index].seconds);
    const double slack = round < 3 * kSettledRound ? 1.5 : 1.1;
    std::erase_if(running_, [&](size_t index) { return samples_[index].front() > slack * best; });
  }

  std::vector<Candidate>& candidates_;
  const TuningHooks& hooks_;
  Workbench& bench_;
  const Snapshot& snapshot_;
  std::vector<std::vector<double>> samples_;  ///< Sorted.
  std::vector<size_t> running_;
  double spent_ = 0;
};

/// The fastest candidate that was not skipped, and the first among equals.
size_t pickBest(const std::vector<Candidate>& candidates) {
  const auto rank = [](const Candidate& c) { return std::pair(c.failure.has_value(), c.seconds); };
  const auto best = std::min_element(candidates.begin(), candidates.end(),
                                     [&](const Candidate& a, const Candidate& b) { return rank(a) < rank(b); });
  if (best == candidates.end()) userError("no-valid-config", "there is no config to choose from");
  if (best->failure) {
    throw Error(
        best->failure->kind(), "no-valid-config",
        strf("none of the {} configs can run; the first fails because {}", candidates.size(), best->failure->message()),
        best->failure->span());
  }
  return best - candidates.begin();
}

}  // namespace

bool onlyRulesOutCandidate(const Error& error) {
  return error.kind() == ErrorKind::Limit || error.code() == "static-assert" || error.code() == "assembler-failed";
}

void compileCandidates(std::vector<Candidate>& candidates) {
  std::vector<std::exception_ptr> mistakes(candidates.size());
  forEachInParallel(candidates.size(), [&](size_t index) {
    Candidate& candidate = candidates[index];
    try {
      if (!candidate.failure) candidate.kernel->compile(candidate.launch);
    } catch (const Error& error) {
      candidate.failure = error;
      if (!onlyRulesOutCandidate(error)) mistakes[index] = std::current_exception();
    } catch (...) {
      mistakes[index] = std::current_exception();
    }
  });
  for (const std::exception_ptr& mistake : mistakes) {
    if (mistake) std::rethrow_exception(mistake);
  }
}

TuningResult autotune(std::vector<Candidate>& candidates, const TuningHooks& hooks) {
  compileCandidates(candidates);
  const size_t first = pickBest(candidates);
  const std::unique_ptr<Workbench> bench =
      candidates[first].kernel->backend().workbench(candidates[first].launch.stream);
  if (!bench) return {first, false};

  const Snapshot snapshot(*bench, candidates);
  try {
    Race(candidates, hooks, *bench, snapshot).run();
  } catch (...) {
    snapshot.restoreAll();
    throw;
  }
  snapshot.restoreAll();
  return {pickBest(candidates), true};
}

}  // namespace tilework::runtime
