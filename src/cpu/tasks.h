// The first half of scheduling: which ops run by themselves, as schedule.h describes.
#pragma once

#include <optional>

#include "analysis/effects.h"
#include "cpu/schedule.h"

namespace tilework::cpu {

/// Nothing for an op whose users compute it.
using Tasks = ir::Table<ir::OpId, std::optional<Step::Kind>>;

Tasks chooseTasks(const ir::Function& fn, const analysis::Aliases& aliases);

}  // namespace tilework::cpu
