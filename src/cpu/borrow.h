// Lets `dot` read its left factor from where it is in memory. That saves a copy for each tile that no mask cuts.
#pragma once

#include "cpu/frame.h"

namespace tilework::cpu {

/// For a load of rank 2: whether its rows are contiguous and evenly spaced, and its mask is a box.
bool hasPlainRows(const ir::Function& fn, analysis::Views& views, const ir::Op& load);

struct Loan {
  ir::Value isGranted;  ///< The whole tile is unmasked, and about as quick to read as a copy.
  Located place;
};

/// For a load that has plain rows.
Loan loanOf(Frame& frame, const ir::Op& load);

}  // namespace tilework::cpu
