#include "runtime/race.h"

#include <algorithm>

#include "support/process.h"

namespace tilework::runtime {
namespace {

/// Candidates take turns, so that a drifting clock treats them alike, and those far behind drop out early.
class Race {
 public:
  Race(std::vector<Candidate>& candidates, const TrialHooks& hooks, Workbench& bench, Progress& progress)
      : candidates_(candidates),
        hooks_(hooks),
        bench_(bench),
        progress_(progress),
        trials_(candidates.size()),
        samples_(candidates.size()),
        sandbox_(bench, enter(), hooks.beforeTrial || hooks.afterTrial),
        agreement_(bench, sandbox_) {}

  std::vector<Agreement::Dissent> run() {
    try {
      runRounds();
    } catch (...) {
      sandbox_.finish();
      throw;
    }
    sandbox_.finish();
    std::vector<Agreement::Dissent> dissents = agreement_.dissents();
    // An inspector would report each further launch.
    const bool isInspected =
        std::ranges::any_of(trials_, [](const Trial& t) { return t.launch.inspection != nullptr; });
    return !dissents.empty() && !isInspected && sandbox_.freeze() ? compareAgain() : dissents;
  }

 private:
  static constexpr int kMaxRounds = 25;
  static constexpr int kSettledRound = 3;
  static constexpr double kSecondsPerCandidate = 0.025;
  /// A first trial may pay for cold caches and page faults, but not this much.
  static constexpr double kHopelessFactor = 4;
  static constexpr double kHopelessSeconds = 0.02;

  std::vector<Trial*> enter() {
    std::vector<Trial*> entered;
    for (size_t index = 0; index < candidates_.size(); ++index) {
      const Candidate& candidate = candidates_[index];
      if (candidate.failure) continue;
      unlessRuledOut(index, [&] { candidate.kernel->compile(candidate.launch).executable->load(); });
      if (candidate.failure) continue;
      running_.push_back(index);
      entered.push_back(&(trials_[index] = {candidate.kernel.get(), candidate.launch}));
    }
    return entered;
  }

  void runRounds() {
    const double budget = kSecondsPerCandidate * static_cast<double>(running_.size());
    for (int round = 1; round <= (hooks_.measure ? 1 : kMaxRounds); ++round) {
      progress_.begin(strf("round {}", round), running_.size());
      for (const size_t index : running_) {
        unlessRuledOut(index, [&] {
          round == 1 ? sandbox_.resetAll() : sandbox_.resetInputs();
          hooks_.measure ? measureByUser(index) : sample(index);
          if (round == 1) agreement_.add(index);
        });
        progress_.advance();
      }
      dropLaggards(round);
      // Only very slow kernels are judged by fewer rounds than it takes to warm up.
      if (running_.size() < 2 || spent_ > (round < kSettledRound ? 20 * budget : budget)) break;
    }
  }

  /// Outputs also differ if another thread has written to the rest of a storage between two trials.
  std::vector<Agreement::Dissent> compareAgain() {
    Agreement again(bench_, sandbox_);
    for (size_t index = 0; index < candidates_.size(); ++index) {
      if (candidates_[index].failure) continue;
      sandbox_.resetAll();
      launch(index);
      again.add(index);
    }
    return again.dissents();
  }

  void launch(size_t index) { candidates_[index].kernel->launch(trials_[index].launch); }

  void measureByUser(size_t index) {
    candidates_[index].seconds = hooks_.measure([&] {
      sandbox_.resetInputs();
      withHooks(index, [&] { launch(index); });
    });
    samples_[index] = {candidates_[index].seconds};
  }

  void sample(size_t index) {
    std::vector<double>& samples = samples_[index];
    withHooks(index, [&] { samples.push_back(bench_.secondsOf([&] { launch(index); })); });
    spent_ += samples.back();
    std::sort(samples.begin(), samples.end());
    candidates_[index].seconds = samples[(samples.size() - 1) / 2];
  }

  void withHooks(size_t index, const std::function<void()>& trial) {
    if (const auto poll = candidates_[index].launch.poll) poll();
    if (hooks_.beforeTrial) hooks_.beforeTrial(index);
    try {
      trial();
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
    double best = std::numeric_limits<double>::infinity();
    for (const size_t index : running_) best = std::min(best, candidates_[index].seconds);
    const double limit = round < kSettledRound ? kHopelessFactor * best + kHopelessSeconds
                                               : (round < 3 * kSettledRound ? 1.5 : 1.1) * best;
    std::erase_if(running_, [&](size_t index) { return samples_[index].front() > limit; });
  }

  std::vector<Candidate>& candidates_;
  const TrialHooks& hooks_;
  Workbench& bench_;
  Progress& progress_;
  std::vector<Trial> trials_;
  std::vector<std::vector<double>> samples_;  ///< Sorted.
  std::vector<size_t> running_;
  Sandbox sandbox_;
  Agreement agreement_;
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

void compileAll(std::vector<Candidate>& candidates, Progress& progress) {
  progress.begin("compiling", candidates.size());
  forEachInParallel(candidates.size(), [&](size_t index) {
    Candidate& candidate = candidates[index];
    try {
      if (!candidate.failure) candidate.kernel->compile(candidate.launch);
    } catch (const Error& error) {
      if (!onlyRulesOutCandidate(error)) throw;
      candidate.failure = error;
    }
    progress.advance();
  });
}

}  // namespace

bool onlyRulesOutCandidate(const Error& error) {
  return error.kind() == ErrorKind::Limit || error.code() == "static-assert" || error.code() == "assembler-failed";
}

RaceResult race(std::vector<Candidate>& candidates, const TrialHooks& hooks, Progress& progress) {
  compileAll(candidates, progress);
  RaceResult result{pickBest(candidates)};
  const Candidate& first = candidates[result.best];
  const std::unique_ptr<Workbench> bench = first.kernel->backend().workbench(first.launch.stream);
  if (!bench) return result;
  for (const Candidate& candidate : candidates) {
    if (candidate.failure || hooks.afterTrial) continue;
    result.unsavable = unsavableParameter(*candidate.kernel, candidate.launch, *bench);
    if (result.unsavable) return result;
  }
  if (hooks.beforeRace) hooks.beforeRace(result.best);
  result.dissents = Race(candidates, hooks, *bench, progress).run();
  result.best = pickBest(candidates);
  result.wasTimed = true;
  return result;
}

}  // namespace tilework::runtime
