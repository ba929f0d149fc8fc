#include "sim/wgmma_registers.h"

#include <algorithm>

#include "sim/context.h"

namespace tilework::sim {
namespace {

bool isRegisterCopy(const Kernel& kernel, const Instruction& instruction) {
  return instruction.source->opcode == "mov" && instruction.results.size() == 1 && instruction.inputs.size() == 1 &&
         kernel.isWgmmaRegister[instruction.inputs[0]];
}

bool isInFlight(const Context& context, const Access& wgmma) {
  return wgmma.time > context.warp.knowledge.finished.at(context.engine(Engine::Wgmma));
}

void requireFinished(const Context& context, Reg reg, const Access& wgmma, const char* verb) {
  if (!isInFlight(context, wgmma)) return;
  context.faultWith(kWholeWarp, "sim-register-in-flight",
                    strf("{} is {} while a wgmma that uses it is not known to have finished",
                         context.block.grid.kernel.registerNames[reg], verb),
                    "the wgmma", wgmma);
}

}  // namespace

void markWgmmaRegisters(Kernel& kernel) {
  std::vector<bool>& watched = kernel.isWgmmaRegister;
  watched.assign(kernel.registerNames.size(), false);
  for (const Instruction& instruction : kernel.instructions) {
    if (instruction.source->opcode != "wgmma" || instruction.results.empty()) continue;
    for (const Reg reg : instruction.results) watched[reg] = true;
    const size_t fragments = instruction.source->operands[1].elements.size();
    for (size_t index = 0; index < fragments; ++index) watched[instruction.inputs[index]] = true;
  }
  for (bool grew = true; grew;) {
    grew = false;
    for (const Instruction& instruction : kernel.instructions) {
      if (!isRegisterCopy(kernel, instruction) || watched[instruction.results[0]]) continue;
      watched[instruction.results[0]] = true;
      grew = true;
    }
  }
  const auto anyWatched = [&](const std::vector<Reg>& regs) {
    return std::any_of(regs.begin(), regs.end(), [&](Reg reg) { return watched[reg]; });
  };
  for (Instruction& instruction : kernel.instructions) {
    instruction.touchesWgmmaRegisters =
        instruction.source->opcode != "wgmma" && (anyWatched(instruction.results) || anyWatched(instruction.inputs));
  }
}

WgmmaRegisters::State& WgmmaRegisters::stateOf(const Context& context, Reg reg) {
  if (states_.empty()) states_.resize(context.warp.registers.size());
  return states_[reg];
}

void WgmmaRegisters::noteOrdinaryUse(const Context& context) {
  const Instruction& instruction = context.instruction;
  if (isRegisterCopy(context.block.grid.kernel, instruction)) {
    const State source = stateOf(context, instruction.inputs[0]);
    State& target = stateOf(context, instruction.results[0]);
    if (target.accumulated.time > source.accumulated.time) {
      requireFinished(context, instruction.results[0], target.accumulated, "written");
    }
    if (target.multiplied.time > source.multiplied.time) {
      requireFinished(context, instruction.results[0], target.multiplied, "written");
    }
    target = source;
    return;
  }
  for (const Reg reg : instruction.inputs) {
    State& state = stateOf(context, reg);
    requireFinished(context, reg, state.accumulated, "read");
    state.read = context.accessRecord(AccessKind::Load, kWholeWarp);
  }
  for (const Reg reg : instruction.results) {
    State& state = stateOf(context, reg);
    requireFinished(context, reg, state.accumulated, "written");
    requireFinished(context, reg, state.multiplied, "written");
    state.written = context.accessRecord(AccessKind::Store, kWholeWarp);
  }
}

void WgmmaRegisters::requireFence(const Context& context, Reg reg, const Access& use) const {
  if (use.time <= fencedAt_) return;
  context.faultWith(
      kWholeWarp, "sim-missing-wgmma-fence",
      strf("no wgmma.fence lies between this wgmma and an access to {}", context.block.grid.kernel.registerNames[reg]),
      "the access", use);
}

void WgmmaRegisters::noteWgmma(const Context& context, size_t fragments) {
  if (fencedAt_ == 0) context.fault(kWholeWarp, "sim-missing-wgmma-fence", "no wgmma.fence precedes the first wgmma");
  const Instruction& instruction = context.instruction;
  const Access now = context.accessRecord(AccessKind::WgmmaRead, kWholeWarp);
  for (size_t index = 0; index < fragments; ++index) {
    const Reg reg = instruction.inputs[index];
    State& state = stateOf(context, reg);
    requireFinished(context, reg, state.accumulated, "read");
    requireFence(context, reg, state.written);
    state.multiplied = now;
  }
  for (const Reg reg : instruction.results) {
    State& state = stateOf(context, reg);
    requireFinished(context, reg, state.multiplied, "written");
    requireFence(context, reg, state.written);
    requireFence(context, reg, state.read);
    // Only accumulations of one shape are ordered among themselves.
    if (context.block.grid.kernel.instructions[state.accumulated.pc].immediate != instruction.immediate) {
      requireFence(context, reg, state.accumulated);
    }
    state.accumulated = now;
  }
}

}  // namespace tilework::sim
