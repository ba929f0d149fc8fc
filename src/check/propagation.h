// The notes of an op's results, from those of its operands. A flaw is passed on only if it can change the result.
#pragma once

#include <array>

#include "check/notes.h"
#include "ir/scalar.h"

namespace tilework::check {

struct NotedTile {
  const uint64_t* values;
  Note* notes;
};

/// An op that has run.
struct Computation {
  size_t step;
  std::array<NotedTile, 3> operands;  ///< With repeats if there are fewer.
  NotedTile result;
  size_t count;
};

void propagate(const ir::ScalarOp& op, const Computation& done);
/// For a product of [M, depth] and [depth, width].
void propagateThroughDot(const Computation& done, std::array<ir::Scalar, 2> factors, size_t depth, size_t width);

/// Drops that flaw from results that are numbers, and gives it to those that are NaN and have no flaw yet.
/// `madeHere` says whether the NaN of an element is new.
template <typename MadeHere>
void settleNans(ir::Scalar type, const Computation& done, MadeHere madeHere) {
  for (size_t i = 0; i < done.count; ++i) {
    Note& note = done.result.notes[i];
    const double value = ir::isFloat(type) ? ir::decodeFloat(type, done.result.values[i]) : 0;
    if (value == value && flawOf(note) == Flaw::Nan) note = 0;
    if (value != value && flawOf(note) < Flaw::Nan && madeHere(i)) note = noteFor(Flaw::Nan, done.step, i);
  }
}

}  // namespace tilework::check
