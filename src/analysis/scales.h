// Finds maxima and minima of tiles that were scaled by a scalar, whose sign then matters.
#pragma once

#include <optional>
#include <vector>

#include "ir/function.h"

namespace tilework::analysis {

struct ScaledTile {
  ir::Value tile;
  ir::Value scale;
};

/// The factors of the operand, if `reduce` takes the maximum or minimum of an f32 tile times a scalar.
std::optional<ScaledTile> scaledExtreme(const ir::Function& fn, const ir::Op& reduce);

/// The parameters that are factors of such scalars. For them, `nonNegative` means positive and of moderate size.
std::vector<int> scaleParameters(const ir::Function& fn);

}  // namespace tilework::analysis
