// Rewrites optimised tile IR into the forms that run well on a CPU.
#pragma once

#include "cpu/isa.h"
#include "ir/function.h"

namespace tilework::cpu {

/// Afterwards:
///   - The program's three ids and the grid's three extents are six more parameters, and there are no hints.
///   - Where another axis of an access is contiguous and its innermost is not, the access is transposed.
///   - All three operands of a `dot` have one type: f32, f64 or i32. Its one attribute is its Packing.
///   - Float maxima and minima are reduced as integers, and sums of narrow floats in f32.
///   - Loops reduce early, and may run flipped; see early_sums.h and orientation.h.
void prepare(ir::Function& fn, const Isa& isa);

}  // namespace tilework::cpu
