// Checks the rules of ops.def.
#pragma once

#include "ir/function.h"

namespace tilework::ir {

/// Throws the internal error "invalid-ir", which names the rule and the op. Every op is checked for dominance and
/// for the op table's arity; those outside gpu_ops.def also for their types, attributes and regions.
void verify(const Function& fn);

}  // namespace tilework::ir
