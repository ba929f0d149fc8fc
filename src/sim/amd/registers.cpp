#include <algorithm>
#include <map>

#include "sim/amd/code.h"

namespace tilework::sim::amd {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

/// For each instruction, the registers that die there. One that is live into a loop lives to its end.
std::vector<Regs> findDeaths(const Code& code) {
  const auto count = static_cast<uint32_t>(code.instructions.size());
  std::map<uint32_t, uint32_t> loopEnds;  // By head.
  for (uint32_t pc = 0; pc < count; ++pc) {
    if (code.instructions[pc].run == runRepeat) loopEnds[code.instructions[pc].immediate] = pc;
  }
  std::vector<uint32_t> first(code.registerCount, kNone);
  std::vector<uint32_t> last(code.registerCount);
  std::vector<std::pair<uint32_t, uint32_t>> open;
  for (uint32_t pc = 0; pc < count; ++pc) {
    while (!open.empty() && open.back().second < pc) open.pop_back();
    if (const auto loop = loopEnds.find(pc); loop != loopEnds.end()) open.emplace_back(*loop);
    for (const Regs* list : {&code.instructions[pc].results, &code.instructions[pc].inputs}) {
      for (const Reg reg : *list) {
        first[reg] = std::min(first[reg], pc);
        const auto entered = std::ranges::find_if(open, [&](const auto& loop) { return loop.first > first[reg]; });
        last[reg] = std::max(last[reg], entered == open.end() ? pc : entered->second);
      }
    }
  }
  std::vector<Regs> deaths(count);
  for (Reg reg = 0; reg < code.registerCount; ++reg) {
    if (first[reg] != kNone) deaths[last[reg]].push_back(reg);
  }
  return deaths;
}

}  // namespace

void shareRegisters(Code& code) {
  const std::vector<Regs> deaths = findDeaths(code);
  Regs places(code.registerCount, kNone);
  Regs vacant;
  code.registerCount = 0;
  for (size_t pc = 0; pc < deaths.size(); ++pc) {
    for (Regs* list : {&code.instructions[pc].results, &code.instructions[pc].inputs}) {
      for (Reg& reg : *list) {
        if (places[reg] == kNone) {
          if (vacant.empty()) vacant.push_back(code.registerCount++);
          places[reg] = vacant.back();
          vacant.pop_back();
        }
        reg = places[reg];
      }
    }
    for (const Reg reg : deaths[pc]) vacant.push_back(places[reg]);
  }
}

}  // namespace tilework::sim::amd
