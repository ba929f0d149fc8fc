// Makes pairs of 16-bit floats from small integers, such as quantised weights, with logic and one packed subtraction.
// The instruction that converts one integer takes longer than all of those together.
#pragma once

#include "opt/simplifier.h"

namespace tilework::nvidia {

/// The word that holds both f16 or bf16 values, if they are such conversions or arithmetic on them.
ir::Value packConvertedPair(opt::Simplifier& b, ir::Value low, ir::Value high);

}  // namespace tilework::nvidia
