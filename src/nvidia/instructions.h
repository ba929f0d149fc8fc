// The PTX instruction for each pure op of legal thread IR.
#pragma once

#include <string>
#include <string_view>

#include "ir/function.h"

namespace tilework::nvidia {

/// "f32", "bf16", "e4m3"...
std::string_view floatSuffix(ir::Scalar type);

/// The width of the register that holds a value; 1 for a predicate.
int registerBits(ir::Scalar type);

/// Text in which $0 stands for the result and $1... for the operands. Unless `mayFuse`, float arithmetic names its
/// rounding, which stops the assembler from fusing it.
std::string instructionFor(const ir::Function& fn, const ir::Op& op, bool mayFuse);

}  // namespace tilework::nvidia
