#include "sim/spinning.h"

#include <algorithm>
#include <set>

#include "sim/state.h"
#include "support/checksum.h"

namespace tilework::sim {

const std::vector<Reg>& SpinWatch::steeringRegisters(uint32_t pc) {
  if (const auto found = steering_.find(pc); found != steering_.end()) return found->second;
  std::set<Reg> needed;
  size_t known = 0;
  do {
    known = needed.size();
    for (uint32_t at = pc + 1; at-- > kernel_.instructions[pc].immediate;) {
      const Instruction& instruction = kernel_.instructions[at];
      const bool onlyComputes = !instruction.results.empty() && instruction.addresses.empty();
      if (onlyComputes && std::ranges::none_of(instruction.results, [&](Reg reg) { return needed.contains(reg); }))
        continue;
      needed.insert(instruction.guard);
      needed.insert(instruction.inputs.begin(), instruction.inputs.end());
      for (const Address& address : instruction.addresses) needed.insert(address.base);
    }
  } while (needed.size() != known);
  return steering_[pc] = {needed.begin(), needed.end()};
}

void SpinWatch::noteTrip(const Warp& warp, uint32_t pc) {
  History& history = histories_[&warp];
  if (history.repeats) return;
  uint64_t fingerprint = 0;
  for (const Reg reg : steeringRegisters(pc)) {
    const std::string_view bytes(reinterpret_cast<const char*>(warp.registers[reg].data()), sizeof(Register));
    fingerprint = fingerprint * 31 + checksum(bytes);
  }
  std::map<uint32_t, uint64_t>& last = history.fingerprints;
  history.repeats = last.contains(pc) && last[pc] == fingerprint;
  last[pc] = fingerprint;
  // The loops inside this one start afresh.
  last.erase(last.lower_bound(kernel_.instructions[pc].immediate), last.find(pc));
}

bool SpinWatch::allRepeat() const {
  return std::ranges::all_of(histories_, [](const auto& entry) { return entry.second.repeats; });
}

}  // namespace tilework::sim
