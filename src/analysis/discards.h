// Finds elements whose values cannot matter, because every store that they reach masks them off.
#pragma once

#include "analysis/nesting.h"
#include "analysis/views.h"

namespace tilework::analysis {

/// Whether the elements of `tile` outside `bound` have no effect. Such is the fate of the rows that a kernel wraps with
/// `% M` to keep its loads in range, and then leaves out of its store.
bool isDiscardedOutside(const ir::Function& fn, const Nesting& nesting, Views& views, ir::Value tile,
                        const Bound& bound);

}  // namespace tilework::analysis
