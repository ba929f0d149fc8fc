// Reductions and scans among the lanes of vectors. `values` holds one vector for each operand of the op.
#pragma once

#include <optional>

#include "cpu/frame.h"

namespace tilework::cpu {

/// The bits that a simple reduction or scan can start from.
std::optional<uint64_t> identityOf(const ir::Function& fn, const ir::Op& op);

ir::Values scanLanes(Frame& frame, const ir::Op& op, ir::Values values);

/// Gives scalars.
ir::Values reduceLanes(Frame& frame, const ir::Op& op, ir::Values values);

}  // namespace tilework::cpu
