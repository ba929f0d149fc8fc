#include "sim/wgmma_registers.h"

#include <algorithm>

#include "sim/context.h"

namespace tilework::sim {
namespace {

bool anyWatched(const Kernel& kernel, const std::vector<Reg>& regs) {
  return std::any_of(regs.begin(), regs.end(), [&](Reg reg) { return kernel.isWgmmaRegister[reg]; });
}

bool isRenaming(const Kernel& kernel, const Instruction& instruction) {
  return instruction.source->opcode == "mov" && anyWatched(kernel, instruction.inputs);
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
      if (!isRenaming(kernel, instruction)) continue;
      for (const Reg reg : instruction.results) {
        grew |= !watched[reg];
        watched[reg] = true;
      }
    }
  }
  for (Instruction& instruction : kernel.instructions) {
    instruction.touchesWgmmaRegisters =
        instruction.source->opcode != "wgmma" &&
        (anyWatched(kernel, instruction.results) || anyWatched(kernel, instruction.inputs));
  }
}

WgmmaRegisters::State& WgmmaRegisters::stateOf(const Context& context, Reg reg) {
  if (states_.empty()) states_.resize(context.warp.registers.size());
  return states_[reg];
}

void WgmmaRegisters::rename(const Context& context) {
  State source;
  for (const Reg reg : context.instruction.inputs) {
    const State& part = stateOf(context, reg);
    for (const auto use : {&State::accumulated, &State::multiplied, &State::read, &State::written}) {
      if ((part.*use).time > (source.*use).time) source.*use = part.*use;
    }
  }
  for (const Reg reg : context.instruction.results) {
    if (reg == kSink) continue;
    State& target = stateOf(context, reg);
    for (const auto use : {&State::accumulated, &State::multiplied}) {
      if ((target.*use).time > (source.*use).time) requireFinished(context, reg, target.*use, "written");
    }
    target = source;
  }
}

void WgmmaRegisters::noteOrdinaryUse(const Context& context) {
  const Instruction& instruction = context.instruction;
  if (isRenaming(context.block.grid.kernel, instruction)) return rename(context);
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
