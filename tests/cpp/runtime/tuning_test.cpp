#include "runtime/autotune.h"

#include <atomic>
#include <map>
#include <thread>

#include "ir_test_support.h"

namespace tilework::runtime {
namespace {

using testing::errorOf;

constexpr const char* kInPlace = R"(kernel "k"(%p: ptr) {
  %yes = const 1 : i1
  %zero = const 0 : i32
  %v = load %p, %yes, %zero : i32
  store %p, %yes, %v
})";

/// A launch adds 1 to its argument, and takes `numStages` milliseconds on a clock of its own. 0 stages do not fit.
struct FakeBackend : Backend {
  struct Code : Executable {
    const FakeBackend* backend = nullptr;
    gpu::Options options;

    bool launch(const Launch& launch) const override {
      if (backend->refusesTensorMaps && options.allows(gpu::Transformation::Tma)) return false;
      backend->highestInput = std::max(backend->highestInput, (*reinterpret_cast<int*>(launch.arguments[0].bits))++);
      backend->clock += options.numStages * 1e-3;
      ++backend->launches[options.numStages];
      return true;
    }
  };

  struct Bench : Workbench {
    const double* clock = nullptr;

    double secondsOf(const std::function<void()>& launch) override {
      const double start = *clock;
      launch();
      return *clock - start;
    }
  };

  FakeBackend() : Backend("fake") {}

  std::unique_ptr<Executable> compile(CompileJob job) const override {
    ++compilations;
    if (job.options.numStages == 0) fail(ErrorKind::Limit, "device-limit", "too large");
    auto code = std::make_unique<Code>();
    code->backend = this;
    code->options = job.options;
    if (job.options.allows(gpu::Transformation::Crowd))
      code->report = {.alternatives = {"-crowd"}, .spillBytes = crowdedSpillBytes, .registers = 32};
    return code;
  }

  std::unique_ptr<Workbench> workbench(void*) const override {
    auto bench = std::make_unique<Bench>();
    bench->clock = &clock;
    return isCapturing ? nullptr : std::move(bench);
  }

  bool isCapturing = false;
  bool refusesTensorMaps = false;
  int crowdedSpillBytes = 0;
  mutable std::atomic<int> compilations = 0;
  mutable double clock = 0;
  mutable int highestInput = 0;
  mutable std::map<int, int> launches;
};

struct Tuning : ::testing::Test {
  std::vector<Candidate> candidates(const std::vector<int>& stages) {
    std::vector<Candidate> result;
    for (const int count : stages) {
      result.push_back({std::make_shared<Kernel>(testing::verified(kInPlace), backend, gpu::Options{.numStages = count},
                                                 Settings{})});
      const auto address = reinterpret_cast<uint64_t>(&value);
      result.back().launch.arguments.push_back({address, address, address + sizeof value, Extent::Storage, 4});
    }
    return result;
  }

  RaceResult run(std::vector<Candidate>& all, const TrialHooks& hooks = {}) { return race(all, hooks, progress); }

  Progress progress{"test"};
  FakeBackend backend;
  int value = 7;
};

TEST_F(Tuning, PicksTheFastestAndRestoresWhatTrialsWrite) {
  auto all = candidates({9, 0, 3, 4});
  const RaceResult result = run(all);
  EXPECT_EQ(result.best, 2U);
  EXPECT_NEAR(all[3].seconds, 4e-3, 1e-9);
  EXPECT_EQ(all[1].failure->code(), "device-limit");
  EXPECT_LT(backend.launches[9], backend.launches[3]);
  EXPECT_EQ(backend.highestInput, 7);
  EXPECT_EQ(value, 7);
}

TEST_F(Tuning, DropsAHopelessCandidateAfterOneTrial) {
  auto all = candidates({2, 100, 3});
  run(all);
  EXPECT_EQ(backend.launches[100], 1);
  EXPECT_GT(backend.launches[3], 2);
}

TEST_F(Tuning, LeavesABareAddressThatIsUpdatedInPlaceUntuned) {
  auto all = candidates({2, 1});
  for (Candidate& candidate : all) candidate.launch.arguments[0] = {.bits = reinterpret_cast<uint64_t>(&value)};
  EXPECT_TRUE(run(all).unsavable);
  EXPECT_EQ(value, 7);
}

TEST_F(Tuning, ThreadsTuneAProblemOnceBetweenThem) {
  const TemporaryFolder folder;
  const auto prepare = [&](size_t index) { return candidates({3, 1, 2})[index]; };
  const TuningProblem problem{"k", "source", {{"3"}, {"1"}, {"2"}}, prepare};
  std::atomic<int> races = 0;
  std::vector<std::thread> threads(8);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      const TuningResult result = autotune(problem, backend, {.cacheFolder = folder.path()});
      EXPECT_EQ(result.best, 1U);
      races += result.fromDisk ? 0 : 1;
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(races, 1);
}

TEST(TuningRecord, KeepsEveryFieldAndRefusesOtherText) {
  const TuningRecord record{1, "+multicast", {std::numeric_limits<double>::infinity(), 1.25e-5}, "two\nlines"};
  const std::string text = toText(record);
  const TuningRecord copy = parseTuningRecord(text, 2).value();
  EXPECT_TRUE(copy.best == 1 && copy.schedule == record.schedule && copy.seconds == record.seconds);
  EXPECT_EQ(copy.warning, record.warning);
  EXPECT_FALSE(parseTuningRecord(text, 1));
  EXPECT_FALSE(parseTuningRecord(text, 3));
  EXPECT_FALSE(parseTuningRecord("tuning 2" + text.substr(8), 2));
}

TEST_F(Tuning, RestoresWhenAHookThrows) {
  auto all = candidates({1, 2});
  const TrialHooks hooks{.afterTrial = [](size_t, const Error*) { userError("from-hook", "stop"); }};
  EXPECT_EQ(errorOf([&] { run(all, hooks); }).code(), "from-hook");
  EXPECT_EQ(value, 7);
}

TEST_F(Tuning, LaunchesNothingDuringACapture) {
  backend.isCapturing = true;
  auto all = candidates({0, 5, 1});
  const RaceResult result = run(all);
  EXPECT_TRUE(result.best == 1 && !result.wasTimed && backend.launches.empty());
}

TEST_F(Tuning, SaysWhyNoCandidateRuns) {
  auto all = candidates({0, 0});
  const Error error = errorOf([&] { run(all); });
  EXPECT_EQ(error.code(), "no-valid-config");
  EXPECT_TRUE(error.message().ends_with("too large"));
}

TEST_F(Tuning, AKernelCompilesAVariantOnceAcrossThreads) {
  const Candidate one = candidates({1})[0];
  std::vector<std::thread> threads(8);
  for (std::thread& thread : threads) thread = std::thread([&] { one.kernel->compile(one.launch); });
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(backend.compilations, 1);
}

TEST_F(Tuning, AKernelDropsALimitOnRegistersThatMakesItSpill) {
  for (const int bytes : {8, 200}) {
    backend.crowdedSpillBytes = bytes;
    const Candidate one = candidates({1})[0];
    EXPECT_EQ(one.kernel->compile(one.launch).executable->report.spillBytes, bytes == 8 ? 8 : 0);
  }
}

TEST_F(Tuning, AKernelFallsBackWhenATensorMapCannotBeEncoded) {
  backend.refusesTensorMaps = true;
  Candidate one = candidates({1})[0];
  EXPECT_EQ(one.kernel->launch(one.launch).unfit, gpu::Overrides::bitOf(gpu::Transformation::Tma));
  EXPECT_EQ(value, 8);
}

}  // namespace
}  // namespace tilework::runtime
