#include "cpu/threads.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>

#include "support/stopwatch.h"

namespace tilework::cpu {
namespace {

constexpr int kMostThreads = 1024;
/// How long an idle thread of the pool stays awake for the next launch.
constexpr double kSpinSeconds = 200e-6;

/// LLVM's and Intel's runtimes have libgomp's entry point too.
struct OpenMp {
  void (*parallel)(void (*)(void*), void*, unsigned threads, unsigned flags);
  int (*maxThreads)();
  int (*threadNumber)();
};

/// Whether this process was forked and has not run another program since, which may have been before we were loaded.
bool isForkedChild() {
  constexpr unsigned long kForkedWithoutExec = 0x40;
  std::FILE* const file = std::fopen("/proc/self/stat", "re");
  if (file == nullptr) return false;
  std::string status(1024, '\0');
  status.resize(std::fread(status.data(), 1, status.size(), file));
  std::fclose(file);
  // The flags are the seventh field after the program's name.
  size_t at = status.rfind(')');
  for (int field = 0; field < 7 && at != std::string::npos; ++field) at = status.find(' ', at + 1);
  return at != std::string::npos && (std::strtoul(&status[at], nullptr, 10) & kForkedWithoutExec) != 0;
}

const OpenMp* loadedOpenMp() {
  std::string path;
  const auto visit = [](dl_phdr_info* library, size_t, void* found) {
    const std::string_view whole = library->dlpi_name;
    const std::string_view name = whole.substr(whole.rfind('/') + 1);
    if (!name.starts_with("libgomp") && !name.starts_with("libiomp") && !name.starts_with("libomp.") &&
        !name.starts_with("libomp-"))
      return 0;
    *static_cast<std::string*>(found) = whole;
    return 1;
  };
  dl_iterate_phdr(visit, &path);
  if (path.empty()) return nullptr;
  // Of several, the one whose symbols are global is the one in use.
  void* const library =
      dlsym(RTLD_DEFAULT, "GOMP_parallel") != nullptr ? RTLD_DEFAULT : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  const OpenMp found{reinterpret_cast<decltype(OpenMp::parallel)>(dlsym(library, "GOMP_parallel")),
                     reinterpret_cast<decltype(OpenMp::maxThreads)>(dlsym(library, "omp_get_max_threads")),
                     reinterpret_cast<decltype(OpenMp::threadNumber)>(dlsym(library, "omp_get_thread_num"))};
  return found.parallel != nullptr && found.maxThreads != nullptr && found.threadNumber != nullptr ? new OpenMp(found)
                                                                                                   : nullptr;
}

/// Null while there is none; it may come with any import.
const OpenMp* openMp() {
  static std::atomic<const OpenMp*> known = nullptr;
  static std::atomic<uint64_t> librariesSeen = 0;
  if (const OpenMp* runtime = known) return runtime;
  uint64_t libraries = 0;
  const auto count = [](dl_phdr_info* library, size_t, void* added) {
    *static_cast<uint64_t*>(added) = library->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(count, &libraries);
  if (librariesSeen.exchange(libraries) != libraries) known = loadedOpenMp();
  return known;
}

int defaultThreadCount() {
  const char* const setting = std::getenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  const long asked = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
  if (asked > 0) return static_cast<int>(std::min<long>(asked, kMostThreads));
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

thread_local int indexInPool = 0;

/// Never destroyed, and its threads never end.
class Pool {
 public:
  const bool isForked = isForkedChild();
  const int defaultThreads = defaultThreadCount();

  void run(int threads, void (*work)(void*), void* data) {
    // While one launch has the cores, another gains nothing from more threads.
    if (isBusy_.exchange(true)) return work(data);
    grow(threads - 1);
    work_ = work;
    data_ = data;
    {
      const std::lock_guard lock(mutex_);
      places_ = std::min(threads - 1, size_);
    }
    wakeUp_.notify_all();
    work(data);
    places_ = 0;
    while (inside_ > 0) std::this_thread::yield();
    isBusy_ = false;
  }

 private:
  void grow(int size) {
    try {
      for (; size_ < size; ++size_) std::thread([this, index = size_ + 1] { serve(index); }).detach();
    } catch (const std::system_error&) {
      return;  // The threads that exist do all the work.
    }
  }

  [[noreturn]] void serve(int index) {
    indexInPool = index;
    for (;;) {
      for (const Stopwatch idle; places_ == 0 && idle.seconds() < kSpinSeconds;) relax();
      if (places_ == 0) {
        std::unique_lock lock(mutex_);
        wakeUp_.wait(lock, [&] { return places_ > 0; });
      }
      ++inside_;
      int open = places_;
      if (open > 0 && places_.compare_exchange_strong(open, open - 1)) work_(data_);
      --inside_;
    }
  }

  std::atomic<bool> isBusy_ = false;
  std::atomic<int> places_ = 0;  ///< How many more threads may join the work.
  std::atomic<int> inside_ = 0;
  int size_ = 0;
  void (*work_)(void*) = nullptr;
  void* data_ = nullptr;
  std::mutex mutex_;
  std::condition_variable wakeUp_;
};

Pool& pool() {
  static Pool* current = [] {
    // A child has none of the threads, and the locks in whatever state they were.
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

}  // namespace

int threadCount() {
  const OpenMp* runtime = openMp();
  return runtime != nullptr ? std::clamp(runtime->maxThreads(), 1, kMostThreads) : pool().defaultThreads;
}

int threadIndex() {
  const OpenMp* runtime = pool().isForked || indexInPool > 0 ? nullptr : openMp();
  return runtime != nullptr ? runtime->threadNumber() : indexInPool;
}

void runOnThreads(int threads, void (*work)(void*), void* data) {
  const OpenMp* runtime = pool().isForked ? nullptr : openMp();
  if (runtime != nullptr) return runtime->parallel(work, data, threads, 0);
  pool().run(threads, work, data);
}

}  // namespace tilework::cpu
