#include "gpu/layout.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "gpu/shared_layout.h"

namespace tilework::gpu {
namespace {

TEST(Layout, BlockedMatchesTheWorkedExample) {
  const Layout layout = blockedLayout({16, 16}, 1, 4, {2, 32});
  EXPECT_EQ(toString(layout), "registers [1 2] lanes [4 8 16 32 64] warps [128]");
  EXPECT_EQ(2U ^ combine(layout.threads(), 32 + 5), 9U * 16 + 6);
}

TEST(Layout, SmallTilesAreCopiedToTheSpareThreads) {
  const Layout layout = blockedLayout({8}, 0, 1, {2, 32});
  EXPECT_EQ(layout.registerCount(), 1);
  EXPECT_EQ(layout.copyBits(), 0b111000U);
}

TEST(Panels, SwizzleFollowsTheRow) {
  const SharedLayout shared = Panels{{16, 128}, 1, 2}.layout();
  EXPECT_EQ(shared.offsetOf(8), 16U);
  EXPECT_EQ(shared.offsetOf(3 * 128 + 8), 3U * 128 + (16 ^ 48));
  EXPECT_EQ(shared.offsetOf(64), 16U * 128);
}

Layout randomLayout(std::mt19937& random, int bits) {
  std::vector<Bits> order = split((1U << bits) - 1);
  std::shuffle(order.begin(), order.end(), random);
  order.resize(std::max<size_t>(order.size(), 7));
  const Bits threads = unionOf({order.begin(), order.begin() + 7});
  return {((1U << bits) - 1) & ~threads, {order.begin(), order.begin() + 5}, {order.begin() + 5, order.begin() + 7}};
}

TEST(Exchange, GivesEachElementOfAPieceItsOwnPlace) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const int bits = 1 + trial % 12;
    const int bytes = 1 << trial / 12 % 4;
    const Exchange exchange =
        planExchange(randomLayout(random, bits), randomLayout(random, bits), bytes, false, {2048, 4096});
    std::set<Bits> offsets;
    forEachSubset(((1U << bits) - 1) & ~exchange.rounds,
                  [&](Bits index) { offsets.insert(exchange.shared.offsetOf(index)); });
    ASSERT_EQ(std::ssize(offsets) * bytes, exchange.bytes);
    ASSERT_EQ(*offsets.rbegin() + bytes, static_cast<Bits>(exchange.bytes));
  }
}

TEST(Exchange, TransposesHalvesWithWideAccessesAndNoConflicts) {
  const Layout rows = blockedLayout({64, 64}, 1, 8, {4, 32});
  const Layout columns = blockedLayout({64, 64}, 0, 8, {4, 32});
  const Exchange exchange = planExchange(rows, columns, 2, false, {});
  // Four instructions of 16 bytes a thread, each with one cycle to issue and four for its data.
  EXPECT_EQ(planTransfer(rows, exchange.shared).cost, 20);
  EXPECT_EQ(planTransfer(columns, exchange.shared).cost, 20);
}

}  // namespace
}  // namespace tilework::gpu
