// Turns the front end's IR into one variant's IR. Every target, the interpreter too, starts from its result.
#pragma once

#include <vector>

#include "ir/function.h"

namespace tilework::opt {

struct ArgumentFacts {
  int divisor = 1;  ///< As in ir::Parameter, like the next two.
  bool nonNegative = false;
  int aliasClass = 0;
  bool isOne = false;

  bool operator==(const ArgumentFacts&) const = default;
};

struct Facts {
  std::vector<ArgumentFacts> arguments;
  /// Every tensor spans under 2^31 - 2^24 elements and the grid is small enough, so 32-bit offsets are exact.
  bool offsetsFit32Bits = false;
  uint32_t provenSigns = 0;  ///< From analysis::SignProver.

  bool operator==(const Facts&) const = default;
};

/// Records the facts on the parameters, replaces those equal to 1, and unless offsets fit 32 bits widens the chains
/// of +, - and * that feed addresses and masks. The parameter list stays as it is. Does not optimise.
void specialize(ir::Function& fn, const Facts& facts);

}  // namespace tilework::opt
