// The CPU target: tile IR in, LLVM text out. docs/cpu.md describes the code that it makes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cpu/isa.h"
#include "cpu/work.h"
#include "ir/function.h"

namespace tilework::cpu {

/// An assertion, or a loop that waits, for the error that the launcher may have to raise.
struct Site {
  std::string message;
  SourceSpan span;
};

struct Program {
  std::string llvm;    ///< Defines the Entry of abi.h.
  std::string object;  ///< Empty until someone compiles `llvm`.
  int64_t scratchBytes = 0;
  int64_t streamableBytes = 0;  ///< What one program could store past the cache, at one trip for each loop.
  Work work;                    ///< Of one program.
  bool waits = false;           ///< Programs may wait for each other.
  bool multiplies = false;      ///< Has a `dot`.
  std::vector<Site> sites;
};

/// Takes the result of opt::specialize.
Program compile(ir::Function fn, const Isa& isa);

}  // namespace tilework::cpu
