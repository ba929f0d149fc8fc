#include "runtime/autotune.h"

#include <chrono>
#include <cmath>
#include <map>

#include "runtime/disk_cache.h"
#include "support/warning.h"

namespace tilework::runtime {
namespace {

/// Another process may be tuning hundreds of configs on a busy machine.
constexpr double kPatienceSeconds = 300;
constexpr double kClearlyFaster = 0.99;
constexpr size_t kListedDissents = 8;

class Tuner {
 public:
  explicit Tuner(const TuningProblem& problem) : problem_(problem) {}

  TuningResult tune() const {
    Progress progress(strf("Tuning {}", problem_.kernelName));
    progress.begin("reading", problem_.configs.size());
    std::vector<Candidate> candidates;
    for (size_t index = 0; index < problem_.configs.size(); ++index) {
      candidates.push_back(prepare(index));
      progress.advance();
    }
    const RaceResult outcome = race(candidates, problem_.hooks, progress);
    TuningResult result{{.best = outcome.best}, outcome.wasTimed || outcome.unsavable};
    for (const Candidate& candidate : candidates) result.seconds.push_back(candidate.seconds);
    if (outcome.unsavable) {
      result.warning = strf(
          "{} is not tuned: it updates memory in place through '{}', and a bare address does not say how much to "
          "save. Pass the arrays themselves too, or put them back in a post_hook",
          problem_.kernelName, *outcome.unsavable);
    }
    if (!outcome.dissents.empty()) result.warning = describe(outcome);
    if (outcome.wasTimed && problem_.configs[result.best].mayReschedule && !problem_.hooks.measure) {
      result.schedule = bestSchedule(result.best, candidates[result.best], progress);
    }
    return result;
  }

  /// Arguments that are not in the key may rule out what won with others.
  bool stillRuns(const TuningRecord& record) const {
    try {
      Candidate winner = prepare(record.best);
      if (winner.failure) return false;
      if (!record.schedule.empty()) winner.kernel = winner.kernel->with(gpu::Overrides::parse(record.schedule));
      winner.kernel->compile(winner.launch).executable->load();
      return true;
    } catch (const Error& error) {
      if (!onlyRulesOutCandidate(error)) throw;
      return false;
    }
  }

 private:
  Candidate prepare(size_t index) const {
    try {
      return problem_.prepare(index);
    } catch (const Error& error) {
      if (!onlyRulesOutCandidate(error)) throw;
      return {.failure = error};
    }
  }

  /// Races the winner against itself with each of the compiler's estimates reversed.
  std::string bestSchedule(size_t config, const Candidate& winner, Progress& progress) const {
    const std::vector<std::string>& schedules = winner.kernel->compile(winner.launch).executable->report.alternatives;
    if (schedules.empty()) return {};
    std::vector<Candidate> candidates{winner};
    for (const std::string& schedule : schedules) {
      candidates.push_back({winner.kernel->with(gpu::Overrides::parse(schedule)), winner.launch});
    }
    const TrialHooks& given = problem_.hooks;
    TrialHooks hooks;
    if (given.beforeTrial) hooks.beforeTrial = [&](size_t) { given.beforeTrial(config); };
    if (given.afterTrial) hooks.afterTrial = [&](size_t, const Error* failure) { given.afterTrial(config, failure); };
    const RaceResult outcome = race(candidates, hooks, progress);
    const bool improves = candidates[outcome.best].seconds < kClearlyFaster * candidates[0].seconds;
    return improves && outcome.dissents.empty() ? schedules[outcome.best - 1] : "";
  }

  std::string describe(const RaceResult& outcome) const {
    const std::vector<Agreement::Dissent>& dissents = outcome.dissents;
    const Agreement::Dissent& first = dissents.front();
    std::string text = strf("the configs of {} give different results. Against ({}){}:", problem_.kernelName,
                            problem_.configs[first.reference].text,
                            first.agreeing > 1 ? strf(" and {} more", first.agreeing - 1) : "");
    for (size_t i = 0; i < dissents.size(); ++i) {
      const bool isChosen = dissents[i].candidate == outcome.best;
      if (i >= kListedDissents && !isChosen) continue;
      append(text, "\n  with ({}){}, {}", problem_.configs[dissents[i].candidate].text,
             isChosen ? ", which is the fastest and is used" : "", dissents[i].evidence);
    }
    if (dissents.size() > kListedDissents) append(text, "\n  {} configs differ in all", dissents.size());
    return text;
  }

  const TuningProblem& problem_;
};

std::string keyOf(const TuningProblem& problem, const Backend& backend, const Settings& settings) {
  return strf("kernel {}\ndevice {}\nsettings {}\n{}\n{}", problem.kernelName, backend.model(),
              join(settings.overrides.items(), " "), problem.identity,
              join(problem.configs, "", [](const TuningProblem::Config& c) { return strf("config {}\n", c.text); }));
}

TuningResult recallOrTune(const TuningProblem& problem, const Backend& backend, const Settings& settings) {
  const Tuner tuner(problem);
  if (problem.identity.empty()) return tuner.tune();
  const DiskCache cache = DiskCache::ofTuning(settings);
  const std::string key = keyOf(problem, backend, settings);
  // A user's own timing may meet the other processes at a barrier, so they must not wait here.
  const FileLock lock = problem.hooks.measure ? FileLock() : cache.claim(key, kPatienceSeconds, problem.poll);
  if (const auto record = parseTuningRecord(cache.find(key).value_or(""), problem.configs.size());
      record && tuner.stillRuns(*record)) {
    return {*record, true, true};
  }
  TuningResult result = tuner.tune();
  if (std::isfinite(result.seconds[result.best])) cache.store(key, toText(result));
  return result;
}

}  // namespace

std::unique_lock<std::recursive_timed_mutex> turnToTune(const Backend& backend, void (*poll)()) {
  static std::mutex listing;
  static auto& turns = *new std::map<const Backend*, std::recursive_timed_mutex>;
  std::unique_lock turn = [&] {
    const std::lock_guard lock(listing);
    return std::unique_lock(turns[&backend], std::defer_lock);
  }();
  while (!turn.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(50))) {
    if (poll) poll();
  }
  return turn;
}

TuningResult autotune(const TuningProblem& problem, const Backend& backend, const Settings& settings) {
  TuningResult result = recallOrTune(problem, backend, settings);
  if (!result.warning.empty()) warn(result.warning);
  return result;
}

}  // namespace tilework::runtime
