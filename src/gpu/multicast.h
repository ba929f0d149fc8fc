// Two blocks of a cluster run neighbouring programs, and fetch a tile that both need only once.
//
// Which operand neighbours share depends on the order in which a kernel walks its output, and may change from one pair
// to the next. So each block works out both programs' offsets, and shares the loads on which they agree.
#pragma once

#include "analysis/nesting.h"
#include "gpu/pipeline_plan.h"
#include "ir/builder.h"

namespace tilework::gpu {

/// Marks the streams and rings that may be shared, if the loads are heavy enough to repay the coupling.
void planMulticast(Schedule& schedule, const analysis::Nesting& nesting, PipelinePlan& plan);

/// Whether program `number` has a neighbour among `programs`, for which `scalars` of the old loop have the same values.
ir::Value emitAgreement(ir::Builder& builder, const ir::Op& programLoop, ir::Value number, ir::Value programs,
                        const ir::Values& scalars);

}  // namespace tilework::gpu
