#include "sim/amd/context.h"

#include "ir/printer.h"

namespace tilework::sim::amd {

void Context::requireAllLanes() const {
  if (std::popcount(wave.active) == width) return;
  fault(*lanes(), "sim-divergence", "only lanes {:#x} reach an instruction that needs all", wave.active);
}

Error Context::error(int lane, const char* code, const std::string& message) const {
  const ir::Function& fn = block.grid.code.function;
  Error error(ErrorKind::User, code, message, fn[fn[instruction.source].location]);
  error.addNote(strf("in kernel '{}', block ({}), thread {} (wave {}, lane {})\n  {}", fn.name, join(block.index, ", "),
                     wave.index * width + lane, wave.index, lane, ir::printOp(fn, instruction.source)));
  return error;
}

}  // namespace tilework::sim::amd
