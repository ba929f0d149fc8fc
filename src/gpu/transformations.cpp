#include "gpu/transformations.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace tilework::gpu {

namespace {

constexpr auto kNames = std::to_array<std::string_view>(
    {"pipeline",  "tma",         "tma-store",   "prefetch", "persistence", "multicast", "deepen",
     "wgmma",     "swap",        "split",       "overlap",  "front-load",  "stagger",   "turns",
     "shortcuts", "defer-sums",  "realign",     "rereads",  "keep",        "lookahead", "crowd",
     "fit",       "reciprocals", "early-start", "producer", "compact"});
static_assert(kNames.size() == static_cast<size_t>(Transformation::Compact) + 1);

}  // namespace

std::string_view nameOf(Transformation transformation) { return kNames[static_cast<size_t>(transformation)]; }

uint32_t Overrides::bitsNamed(std::string_view name) {
  if (name == "all") return (1U << kNames.size()) - 1;
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    fail(ErrorKind::Environment, "bad-setting", "no transformation is called '{}'; there are {}", name,
         join(kNames, ", "));
  }
  return 1U << (found - kNames.begin());
}

Overrides Overrides::parse(std::string_view item) {
  if (item.starts_with('-')) return {.disabled = bitsNamed(item.substr(1))};
  if (item.starts_with('+')) return {.forced = bitsNamed(item.substr(1))};
  userError("bad-option", "a schedule is + or - and the name of a transformation, not '{}'", item);
}

std::vector<std::string> Overrides::items() const {
  std::vector<std::string> items;
  for (size_t i = 0; i < kNames.size(); ++i) {
    if ((disabled >> i & 1) != 0) items.push_back(strf("-{}", kNames[i]));
    if ((forced >> i & 1) != 0) items.push_back(strf("+{}", kNames[i]));
  }
  return items;
}

}  // namespace tilework::gpu
