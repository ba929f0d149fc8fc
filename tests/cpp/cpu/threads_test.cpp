#include <algorithm>
#include <thread>

#include "cpu/native.h"

namespace tilework {
namespace {

using CpuThreads = testing::WithLlvm;

// Also gives ThreadSanitizer the pool, the shares of a grid and the scratch memory to look at.
TEST_F(CpuThreads, LaunchesFromSeveralThreadsRunEachProgramOnce) {
  const cpu::Kernel kernel = testing::native(testing::verified(R"(kernel "count"(%0: ptr "counts") {
    %1 = program_id axis=0 : i32
    %2 = addptr %0, %1 bytes=4 : ptr
    %3 = const 1 : i1
    %4 = const 1 : i32
    %5 = load %2, %3, %4 volatile=0 eviction=normal : i32
    %6 = add %5, %4 : i32
    store %2, %3, %6 eviction=normal
  })"));
  constexpr int kPrograms = 100'000;
  constexpr int kLaunches = 20;
  std::vector counts(3, std::vector<int32_t>(kPrograms));
  {
    std::vector<std::jthread> launchers;
    launchers.reserve(counts.size());
    for (const std::vector<int32_t>& own : counts) {
      launchers.emplace_back([&kernel, address = testing::addressOf(own)] {
        for (int i = 0; i < kLaunches; ++i) kernel.launch({kPrograms, 1, 1}, &address);
      });
    }
  }
  for (const std::vector<int32_t>& own : counts) EXPECT_EQ(std::ranges::count(own, kLaunches), kPrograms);
}

}  // namespace
}  // namespace tilework
