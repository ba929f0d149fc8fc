// Chooses whether the loops with products compute their tiles as written, or transposed.
//
// `dot` reads its left factor an element at a time, in any order, but needs the rows of its right factor in vectors. So
// the loop of attention, `scores = q @ k.T` and `total += scores @ v`, has to transpose every tile of keys. Flipped to
// `scores.T = k @ q.T` and `total.T += v.T @ scores.T`, it transposes only the queries and the total, once each.
#pragma once

#include "ir/function.h"

namespace tilework::cpu {

/// Flips all such loops if that leaves fewer elements to transpose. Needs invariants hoisted and dead code removed, and
/// leaves them so.
void chooseOrientation(ir::Function& fn);

}  // namespace tilework::cpu
