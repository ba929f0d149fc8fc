#include "gpu/warp_count.h"

#include <algorithm>
#include <bit>

namespace tilework::gpu {
namespace {

constexpr int kWarpGroup = 4;
constexpr int kMostWarps = 16;
constexpr int64_t kElementsOfWarp = 2048;
/// Two warp groups take 64 rows each, and one computes while the other's products run.
constexpr int kRowsForTwoGroups = 128;
constexpr int64_t kSumsForTwoGroups = int64_t{128} * 64;

}  // namespace

int suitableWarps(const ir::Function& fn) {
  int forProducts = 0;
  int64_t largestTile = 1;
  ir::walk(fn, ir::Function::bodyId(), [&](ir::OpId id) {
    for (const ir::Value result : fn[id].results) largestTile = std::max(largestTile, fn.type(result).size());
    if (fn[id].code != ir::Opcode::Dot) return;
    const ir::Type& sums = fn.type(fn[id].result());
    const bool fillsTwo = sums.shape[0] >= kRowsForTwoGroups && sums.size() >= kSumsForTwoGroups;
    forProducts = std::max(forProducts, fillsTwo ? 2 * kWarpGroup : kWarpGroup);
  });
  if (forProducts > 0) return forProducts;
  const auto wanted = static_cast<unsigned>(std::clamp<int64_t>(largestTile / kElementsOfWarp, kWarpGroup, kMostWarps));
  return static_cast<int>(std::bit_floor(wanted));
}

}  // namespace tilework::gpu
