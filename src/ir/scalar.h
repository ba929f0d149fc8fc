// The meaning of each elementwise op on one element. The interpreter and constant folding share it.
#pragma once

#include <cstdint>

#include "ir/function.h"

namespace tilework::ir {

double decodeFloat(Scalar type, uint64_t bits);
uint64_t encodeFloat(Scalar type, double value, Rounding rounding = Rounding::NearestEven);

/// An elementwise op with its types resolved.
struct ScalarOp {
  Opcode code;
  Scalar result;
  Scalar operand;  ///< The type of the last operand.
  int64_t attr;    ///< The first attribute, or 0.

  static ScalarOp of(const Function& fn, const Op& op);

  /// Operands and result are zero-extended bits.
  uint64_t operator()(uint64_t a, uint64_t b = 0, uint64_t c = 0) const;
};

}  // namespace tilework::ir
