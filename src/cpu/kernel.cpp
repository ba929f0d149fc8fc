#include "cpu/kernel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "cpu/shares.h"
#include "cpu/streaming.h"
#include "cpu/threads.h"
#include "support/error.h"
#include "support/print.h"
#include "support/stopwatch.h"

namespace tilework::cpu {
namespace {

/// Less work than this is done before other threads could have started on it.
constexpr int64_t kWorkWorthSharing = 200'000;
/// Loops of unknown length may make any program take far longer than its estimate.
constexpr int64_t kWorkPerBatch = 1 << 17;
constexpr int64_t kWorkPerUnevenBatch = 1 << 12;
constexpr int64_t kWorkPerCheckIn = 1 << 23;
constexpr double kPollSeconds = 0.05;

constexpr int kPollsPerTurn = 64;
constexpr double kDeadlockSeconds = 2;
/// Loops that poll and also advance or change memory are more often working than waiting, so they get company only
/// slowly.
constexpr double kBusyWaitSeconds = 0.1;
constexpr size_t kMostWaitingThreads = 8192;

/// The thread's scratch memory, borrowed so that a launch from a signal handler gets its own.
class BorrowedScratch {
 public:
  explicit BorrowedScratch(int64_t bytes) : mapping_(std::move(kept())) {
    if (bytes <= static_cast<int64_t>(mapping_.size())) return;
    mapping_ = {};
    mapping_ = Mapping(bytes);
  }
  BorrowedScratch(const BorrowedScratch&) = delete;
  BorrowedScratch& operator=(const BorrowedScratch&) = delete;
  ~BorrowedScratch() { kept() = std::move(mapping_); }

  char* data() const { return mapping_.data(); }

 private:
  static Mapping& kept() {
    thread_local Mapping mapping;
    return mapping;
  }

  Mapping mapping_;
};

/// Counts the threads that have reported since it was last restarted.
struct Round {
  uint64_t number = 1;
  int reported = 0;

  /// Takes the number of the last round in which the thread reported, and gives the count.
  int report(uint64_t& last) { return reported += std::exchange(last, number) != number ? 1 : 0; }
  void restart() { *this = {number + 1}; }
};

/// One launch.
///
/// A program that waits keeps its thread. Programs that poll report in rounds; when a round shows that all of them do,
/// more threads are started for the programs that have not begun. With none left, it is a deadlock if all of them go on
/// repeating trips that change nothing.
class Launch {
 public:
  Launch(const Kernel& kernel, std::array<int, 3> grid, const uint64_t* arguments, void (*poll)())
      : kernel_(kernel), program_(kernel.program()), grid_(grid), arguments_(arguments), poll_(poll) {
    if (__builtin_mul_overflow(int64_t{grid[0]} * grid[1], grid[2], &total_) || total_ > INT64_MAX / 2) {
      fail(ErrorKind::Limit, "grid-too-large", "a grid of {} has more programs than can be counted",
           join(grid, " by "));
    }
  }

  void run() {
    const bool isTiny = total_ == 1 || (program_.work.isAll && total_ < kWorkWorthSharing / program_.work.once);
    if (!isTiny) threads_ = static_cast<int>(std::min<int64_t>(threadCount(), total_));
    // Grids of products are ordered so that programs which run together find their factors in the shared cache.
    shares_.deal(total_, program_.waits || program_.multiplies ? 1 : threads_);
    const int64_t perBatch = program_.work.isAll ? kWorkPerBatch : kWorkPerUnevenBatch;
    if (!program_.waits) batch_ = threads_ == 1 ? total_ : std::max<int64_t>(1, perBatch / program_.work.once);
    if (threads_ == 1) {
      takePart(this);
    } else {
      runOnThreads(threads_, takePart, this);
    }
    for (std::thread& thread : company_) thread.join();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Worker : Context {
    Launch* launch = nullptr;
    bool isCaller = false;
    bool hasRun = false;
    bool repeated = false;  ///< A trip since its last report did not advance its loop.
    uint64_t lastRound = 0;
    uint64_t lastRepeatingRound = 0;
  };

  static void takePart(void* self) {
    Launch& launch = *static_cast<Launch*>(self);
    const bool isCaller = std::this_thread::get_id() == launch.caller_;
    ++launch.active_;
    launch.work(isCaller);
    if (isCaller) launch.awaitOthers();
  }

  /// Ends the thread's part in `active_`.
  void work(bool isCaller) noexcept {
    try {
      const BorrowedScratch scratch(program_.scratchBytes);
      Worker worker{{arguments_, scratch.data(), {}, grid_, kWorkPerCheckIn, checkIn, wait, print}, this, isCaller};
      chooseStores(worker, program_.streamableBytes);
      const int thread = threads_ > 1 && !program_.waits ? threadIndex() : 0;
      for (int visited = 0; !stopped_ && runBatch(worker, shares_.take(thread, visited, batch_));) {
      }
    } catch (...) {
      stop(std::current_exception());
    }
    if (program_.streamableBytes > 0) drainStores();
    --active_;
  }

  /// How often loops store is only known once a program has run.
  void chooseStores(Worker& worker, int64_t bytesOfOne) const {
    worker.bypassesCache = outgrowsCache(static_cast<double>(bytesOfOne) * static_cast<double>(total_));
  }

  bool runBatch(Worker& worker, Shares::Batch batch) {
    const auto [first, count] = batch;
    if (count == 0) return false;
    auto& [x, y, z] = worker.programId;
    x = static_cast<int>(first % grid_[0]);
    y = static_cast<int>(first / grid_[0] % grid_[1]);
    z = static_cast<int>(first / grid_[0] / grid_[1]);
    const Entry entry = kernel_.entry();
    const int64_t workOfOne = program_.work.once;
    for (int64_t left = count; left > 0; --left) {
      const int32_t status = entry(&worker);
      if (!std::exchange(worker.hasRun, true)) chooseStores(worker, worker.streamableBytes);
      if (status >= 0) throw failedAssertion(status, worker);
      worker.budget -= workOfOne;
      if (status == kStopped || (worker.budget < 0 && !checkIn(&worker))) return false;
      if (++x < grid_[0]) continue;
      x = 0;
      if (++y < grid_[1]) continue;
      y = 0;
      ++z;
    }
    if (program_.waits) noteFinished();
    return true;
  }

  static void print(Context* context, int32_t site, const uint64_t* operands) noexcept {
    printFormatted(static_cast<Worker*>(context)->launch->program_.sites[site].message, operands);
  }

  Error failedAssertion(int site, const Worker& worker) const {
    Error error(ErrorKind::User, "assertion-failed", program_.sites[site].message, program_.sites[site].span);
    error.addNote(strf("in program ({})", join(worker.programId, ", ")));
    return error;
  }

  void stop(std::exception_ptr failure) {
    if (!stopped_.exchange(true)) failure_ = std::move(failure);
  }

  void pollNowAndThen() noexcept {
    if (poll_ == nullptr || stopped_) return;
    if (!sincePoll_) sincePoll_.emplace();
    if (sincePoll_->seconds() < kPollSeconds) return;
    sincePoll_.emplace();
    try {
      poll_();
    } catch (...) {
      stop(std::current_exception());
    }
  }

  /// Only the caller may poll, so it cannot leave this wait to the threads' own barrier.
  void awaitOthers() {
    if (active_ == 0) return;
    for (const Stopwatch waited; active_ > 0;) {
      relax();
      if (waited.seconds() < 0.002) continue;
      pollNowAndThen();
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }

  static bool checkIn(Context* context) noexcept {
    auto& worker = *static_cast<Worker*>(context);
    worker.budget = kWorkPerCheckIn;
    if (worker.isCaller) worker.launch->pollNowAndThen();
    return !worker.launch->stopped_;
  }

  static bool wait(Context* context, int32_t site, int32_t advanced) noexcept {
    auto& worker = *static_cast<Worker*>(context);
    if (advanced == 0) {
      worker.repeated = true;
      relax();
    }
    if (++worker.polls < kPollsPerTurn) return !worker.launch->stopped_;
    worker.polls = 0;
    try {
      worker.launch->report(worker, site);
    } catch (...) {
      worker.launch->stop(std::current_exception());
    }
    std::this_thread::yield();
    return checkIn(context);
  }

  void noteFinished() {
    const std::lock_guard lock(mutex_);
    sinceProgress_.reset();
    startRound();
    endStandstill();
  }

  void startRound() {
    polling_.restart();
    changedInRound_ = advancedInRound_ = false;
  }

  void endStandstill() {
    repeating_.restart();
    sinceStandstill_.reset();
  }

  void report(Worker& worker, int site) {
    const std::lock_guard lock(mutex_);
    const bool changed = std::exchange(worker.changedMemory, 0) != 0;
    const bool repeated = std::exchange(worker.repeated, false);
    const int64_t unstarted = shares_.unstarted();
    if (unstarted > 0) {
      changedInRound_ |= changed;
      advancedInRound_ |= !repeated;
      if (polling_.report(worker.lastRound) >= active_) considerCompany(unstarted);
    } else if (changed) {
      endStandstill();
    } else if (repeated && repeating_.report(worker.lastRepeatingRound) >= active_) {
      considerDeadlock(site);
    }
  }

  void considerCompany(int64_t unstarted) {
    if (!sinceProgress_) sinceProgress_.emplace();
    const bool isBusy = changedInRound_ || advancedInRound_;
    const bool canGoOnAlone = advancedInRound_ && company_.size() >= kMostWaitingThreads;
    if (!canGoOnAlone && (!isBusy || sinceProgress_->seconds() > kBusyWaitSeconds)) {
      addThreads(std::min<int64_t>(unstarted, active_));
      sinceProgress_.reset();
    }
    startRound();
  }

  void considerDeadlock(int site) {
    if (!sinceStandstill_) sinceStandstill_.emplace();
    if (sinceStandstill_->seconds() > kDeadlockSeconds) {
      throw Error(ErrorKind::User, "deadlock",
                  strf("the {} unfinished programs all wait, and memory no longer changes", repeating_.reported),
                  program_.sites[site].span);
    }
    repeating_.restart();
  }

  void addThreads(int64_t count) {
    const auto refuse = [&] {
      fail(ErrorKind::Limit, "too-many-waiting", "{} programs wait for others, and there are no threads for more",
           polling_.reported);
    };
    if (company_.size() >= kMostWaitingThreads) refuse();
    for (int64_t i = 0; i < count; ++i) {
      ++active_;
      try {
        company_.emplace_back([this] { work(false); });
      } catch (const std::exception&) {
        --active_;
        refuse();
      }
    }
  }

  const Kernel& kernel_;
  const Program& program_;
  const std::array<int, 3> grid_;
  const uint64_t* const arguments_;
  void (*const poll_)();
  const std::thread::id caller_ = std::this_thread::get_id();
  int64_t total_ = 0;
  int64_t batch_ = 1;
  int threads_ = 1;
  std::optional<Stopwatch> sincePoll_;
  std::exception_ptr failure_;
  std::atomic<bool> stopped_ = false;
  Shares shares_;
  alignas(kCacheLineBytes) std::atomic<int> active_ = 0;

  std::mutex mutex_;  ///< For the rest.
  Round polling_;
  bool changedInRound_ = false;
  bool advancedInRound_ = false;
  std::optional<Stopwatch> sinceProgress_;
  Round repeating_;
  std::optional<Stopwatch> sinceStandstill_;
  std::vector<std::thread> company_;
};

}  // namespace

Kernel::Kernel(Program program)
    : program_(std::move(program)),
      object_(program_.object),
      entry_(reinterpret_cast<Entry>(object_.find(kEntryName))) {
  if (entry_ == nullptr) fail(ErrorKind::Environment, "bad-object", "the compiled kernel lacks {}", kEntryName);
}

void Kernel::launch(std::array<int, 3> grid, const uint64_t* arguments, void (*poll)()) const {
  if (grid[0] > 0 && grid[1] > 0 && grid[2] > 0) Launch(*this, grid, arguments, poll).run();
}

}  // namespace tilework::cpu
