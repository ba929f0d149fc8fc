// Floats narrower than 32 bits, for processors that only store them.
#pragma once

#include "ir/builder.h"

namespace tilework::llvm {

constexpr bool isNarrowFloat(ir::Scalar type) { return ir::isFloat(type) && ir::bitsOf(type) < 32; }

/// Expands an `fcast`, or an elementwise op that takes or gives a narrow float, and rounds only once where the op does.
/// Gives none for a conversion that the processor has.
ir::Value throughWiderFloats(ir::Builder& b, bool convertsF16, ir::Opcode code, const ir::Type& type,
                             const ir::Values& operands, const ir::Attributes& attrs);

}  // namespace tilework::llvm
