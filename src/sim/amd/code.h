// A kernel decoded into a flat list of instructions, each with the function that executes it for one wave. As on the
// hardware, a branch or a loop narrows the wave's mask of active lanes, and its end widens it again.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/scalar.h"

namespace tilework::sim::amd {

/// Holds a scalar for each lane. A vector takes one for each element.
using Reg = uint32_t;
using Regs = std::vector<Reg>;

class Context;
using Handler = void (*)(Context&);

struct Instruction {
  Handler run = nullptr;
  Regs results;
  Regs inputs;
  ir::ScalarOp scalar{};   ///< The types of the result and of the last input, and for arithmetic its op.
  uint32_t immediate = 0;  ///< A branch target, an alignment, an index or a variant.
  ir::OpId source;
};

struct Code {
  const ir::Function& function;
  int lanes = 0;
  int sharedBytes = 0;
  std::vector<Instruction> instructions;
  Reg registerCount = 0;
  int narrowestShared = 16;  ///< The fewest bytes that one lane accesses.
  int narrowestGlobal = 16;
};

Code decode(const ir::Function& threads, int lanes, int sharedBytes);

/// Lets values whose lives do not overlap share a register, so that a wave's state stays in the host's cache.
void shareRegisters(Code& code);

// Each family sets `run` and says whether the op is one of its own. The registers and `scalar` are already there.
bool decodeArithmetic(const ir::Op& op, Instruction& out);
bool decodeAccess(const ir::Op& op, Instruction& out, Code& code);
bool decodeLaneOp(const ir::Op& op, Instruction& out);
bool decodeMatrixOp(const ir::Op& op, Instruction& out, int lanes);

// ---- control_ops.cpp. Where there is an input it is the condition, and `immediate` is the target. ----
/// Saves the mask, for runLeave to restore.
void runEnter(Context& context);
void runLeave(Context& context);
/// Drops the lanes whose condition is false, and jumps if none is left.
void runTest(Context& context);
/// Takes the saved lanes that the test dropped, and jumps if there are none.
void runElse(Context& context);
void runRepeat(Context& context);
/// Takes the values that can bear on a `while` loop's end, and then their next values.
void runCompareTrips(Context& context);
/// Copies all inputs at once, in the active lanes only. Arithmetic writes every lane.
void runMove(Context& context);
void runAssert(Context& context);
void runParameter(Context& context);
void runBlockBarrier(Context& context);
void runWaveBarrier(Context& context);

}  // namespace tilework::sim::amd
