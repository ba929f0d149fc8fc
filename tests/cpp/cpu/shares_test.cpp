#include "cpu/shares.h"

#include <gtest/gtest.h>

namespace tilework::cpu {
namespace {

TEST(Shares, AThreadTakesItsOwnInOrderAndThenWhatOthersLeft) {
  Shares shares;
  shares.deal(11, 3);
  int visitedBySlow = 0;
  EXPECT_EQ(shares.take(0, visitedBySlow, 1).first, 0);
  std::vector<std::pair<int64_t, int64_t>> batches;
  for (int visited = 0; batches.empty() || batches.back().second > 0;) {
    const Shares::Batch batch = shares.take(1, visited, 3);
    batches.emplace_back(batch.first, batch.count);
  }
  EXPECT_EQ(batches, (decltype(batches){{4, 3}, {7, 1}, {8, 3}, {1, 3}, {0, 0}}));
  EXPECT_EQ(shares.take(0, visitedBySlow, 1).count, 0);
}

}  // namespace
}  // namespace tilework::cpu
