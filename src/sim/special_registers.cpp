#include "sim/special_registers.h"

#include <utility>

#include "sim/simulator.h"

namespace tilework::sim {
namespace {

using Place = const ThreadPlace&;

template <uint64_t Value>
uint64_t always(Place) {
  return Value;
}

template <int Axis>
uint64_t blockIndex(Place place) {
  return place.block[Axis];
}

template <int Axis>
uint64_t gridSize(Place place) {
  return place.grid[Axis];
}

uint64_t clusterRank(Place place) { return place.block[0] % place.clusterSize; }
uint64_t clusterSize(Place place) { return place.clusterSize; }
uint64_t laneBit(Place place) { return uint64_t{1} << place.thread % kWarpSize; }

constexpr std::pair<std::string_view, SpecialRegister> kSpecialRegisters[] = {
    {"%tid.x", [](Place place) -> uint64_t { return place.thread; }},
    {"%tid.y", always<0>},
    {"%tid.z", always<0>},
    {"%ntid.x", [](Place place) -> uint64_t { return place.threads; }},
    {"%ntid.y", always<1>},
    {"%ntid.z", always<1>},
    {"%ctaid.x", blockIndex<0>},
    {"%ctaid.y", blockIndex<1>},
    {"%ctaid.z", blockIndex<2>},
    {"%nctaid.x", gridSize<0>},
    {"%nctaid.y", gridSize<1>},
    {"%nctaid.z", gridSize<2>},
    {"%laneid", [](Place place) -> uint64_t { return place.thread % kWarpSize; }},
    {"%warpid", [](Place place) -> uint64_t { return place.thread / kWarpSize; }},
    {"%lanemask_eq", laneBit},
    {"%lanemask_lt", [](Place place) { return laneBit(place) - 1; }},
    {"%lanemask_le", [](Place place) { return 2 * laneBit(place) - 1; }},
    {"%lanemask_ge", [](Place place) { return ~(laneBit(place) - 1); }},
    {"%lanemask_gt", [](Place place) { return ~(2 * laneBit(place) - 1); }},
    {"%smid", [](Place place) -> uint64_t { return place.multiprocessor; }},
    {"%nsmid", always<kMultiprocessors>},
    {"%dynamic_smem_size", [](Place place) -> uint64_t { return place.dynamicSharedBytes; }},
    {"%cluster_ctarank", clusterRank},
    {"%cluster_ctaid.x", clusterRank},
    {"%cluster_nctarank", clusterSize},
    {"%cluster_nctaid.x", clusterSize},
    {"%clusterid.x", [](Place place) -> uint64_t { return place.block[0] / place.clusterSize; }},
    {"%nclusterid.x", [](Place place) -> uint64_t { return place.grid[0] / place.clusterSize; }},
    {"WARP_SZ", always<kWarpSize>},
};

}  // namespace

SpecialRegister specialRegisterNamed(std::string_view name) {
  for (const auto& [spelling, value] : kSpecialRegisters) {
    if (spelling == name) return value;
  }
  return nullptr;
}

}  // namespace tilework::sim
