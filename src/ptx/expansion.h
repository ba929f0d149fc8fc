// Runs a piece of PTX on targets that have none, by turning each instruction into portable ops.
#pragma once

#include <string_view>
#include <vector>

#include "ir/builder.h"

namespace tilework::ptx {

/// `text` is code without loops in which $0, $1... stand for the results and then the operands, all of which are
/// integers of one shape. An instruction that has no meaning here is an Error with the code "unsupported-ptx".
ir::Values expand(ir::Builder& b, std::string_view text, const ir::Values& operands,
                  const std::vector<ir::Type>& results);

}  // namespace tilework::ptx
