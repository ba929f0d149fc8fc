// The last steps from thread IR to vector IR.
#pragma once

#include <vector>

#include "amd/messages.h"
#include "ir/function.h"

namespace tilework::amd {

/// Puts stores behind branches on their predicates, and replaces `program_id`, `num_programs` and `print`.
/// Adds three i32 parameters for the grid and, if it returns any format, a pointer to the buffer of messages.
std::vector<MessageFormat> finishThreads(ir::Function& threads);

}  // namespace tilework::amd
