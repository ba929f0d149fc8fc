// Memory and timing on the CPU or on the first GPU. The driver is loaded at run time, so this builds without CUDA.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <random>
#include <span>
#include <stdexcept>
#include <tilework/tilework.hpp>

template <typename... Arguments>
auto driverFunction(const char* name) {
  const char* setting = std::getenv("TILEWORK_LIBCUDA");
  static void* const library = dlopen(setting != nullptr ? setting : "libcuda.so.1", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error(std::string("the driver has no ") + name);
  return reinterpret_cast<int (*)(Arguments...)>(function);
}

template <typename... Arguments>
void callDriver(const char* name, Arguments... arguments) {
  if (const int result = driverFunction<Arguments...>(name)(arguments...); result != 0) {
    throw std::runtime_error(std::string(name) + " failed with " + std::to_string(result));
  }
}

class Machine {
 public:
  explicit Machine(std::string name) : target(std::move(name)) {
    if (!isGpu()) return;
    void* context = nullptr;
    callDriver("cuInit", 0);
    callDriver("cuDevicePrimaryCtxRetain", &context, 0);
    callDriver("cuCtxSetCurrent", context);
  }

  bool isGpu() const { return target.starts_with("cuda"); }

  /// Normally distributed, and never freed.
  template <typename T>
  std::span<T> random(size_t count) {
    constexpr size_t kPeriod = 1'000'003;
    std::vector<T> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = i < kPeriod ? T(normal_(engine_)) : values[i - kPeriod];
    T* memory = nullptr;
    if (isGpu()) {
      callDriver("cuMemAlloc_v2", &memory, count * sizeof(T));
    } else {
      memory = static_cast<T*>(operator new (count * sizeof(T), std::align_val_t{4096}));
    }
    copy(memory, values.data(), count * sizeof(T));
    return {memory, count};
  }

  template <typename T>
  std::string bytesOf(std::span<T> array) const {
    std::string bytes(array.size_bytes(), 0);
    copy(bytes.data(), array.data(), bytes.size());
    return bytes;
  }

  void wait() const {
    if (isGpu()) callDriver("cuStreamSynchronize", nullptr);
  }

  /// The median seconds of one call of each contender. They take turns, in batches of `calls`.
  std::vector<double> race(const std::vector<std::function<void()>>& contenders, int rounds, int calls,
                           bool countsWaiting) const {
    std::vector<std::vector<double>> times(contenders.size());
    for (int round = 0; round < rounds; ++round) {
      for (size_t turn = 0; turn < contenders.size(); ++turn) {
        const size_t index = (turn + round) % contenders.size();
        wait();
        const auto start = std::chrono::steady_clock::now();
        for (int call = 0; call < calls; ++call) contenders[index]();
        if (countsWaiting) wait();
        times[index].push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls);
      }
    }
    std::vector<double> medians;
    for (std::vector<double>& all : times) {
      std::sort(all.begin(), all.end());
      medians.push_back(all[all.size() / 2]);
    }
    return medians;
  }

  const std::string target;

 private:
  void copy(void* to, const void* from, size_t bytes) const {
    isGpu() ? callDriver("cuMemcpyAsync", to, from, bytes, nullptr) : void(std::memcpy(to, from, bytes));
    wait();
  }

  std::mt19937 engine_;
  std::normal_distribution<float> normal_;
};
