// The IR as text; docs/ir.md gives the grammar. Values are numbered in printing order, so equal programs print alike.
#pragma once

#include <string>

#include "ir/function.h"

namespace tilework::ir {

struct PrintOptions {
  /// Adds each op's file, line and columns. The text of the source is never printed.
  bool locations = false;
};

/// Leaves dead ops out. Also prints IR that does not verify.
std::string print(const Function& fn, const PrintOptions& options = {});

/// The line of `print(fn)` on which a live op starts, for messages.
std::string printOp(const Function& fn, OpId op);

}  // namespace tilework::ir
