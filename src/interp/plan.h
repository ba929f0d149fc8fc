// A function as a flat list of steps over one array of storage, so that a program can stop and resume anywhere.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/scalar.h"

namespace tilework::interp {

enum class Action : uint8_t {
  Apply,       ///< Puts `scalar` of `size` elements of the `operands` in `slot`.
  Execute,     ///< Runs any other op. The steps of a combiner follow its op, and end at `target`.
  Move,        ///< Copies `size` words from `source` to `slot`.
  Jump,        ///< Goes to `target`.
  JumpUnless,  ///< Goes to `target` if `source` holds zero. It has an op if that is the user's condition.
  ForEnter,    ///< Sets the index, and puts the number of trips in `slot`.
  ForNext,     ///< Advances the index, and counts `slot` down.
  WhileTop,    ///< Notes the state of memory in `slot`.
  WhileNext,   ///< Lets other programs run if the trip since WhileTop was only waiting. `source` indexes `steering`.
};

struct Step {
  Action action = Action::Execute;
  const ir::Op* op = nullptr;
  size_t slot = 0;
  size_t source = 0;
  size_t size = 0;
  size_t target = 0;
  bool polls = false;  ///< For WhileNext: the loop holds an atomic or a volatile load.
  ir::ScalarOp scalar{};
  std::array<size_t, 3> operands{};  ///< With repeats if there are fewer.
};

struct Plan {
  std::vector<Step> steps;
  std::vector<size_t> slots;                ///< Where each value starts in the storage. Dead values' places are reused.
  std::vector<std::vector<bool>> steering;  ///< ir::steeringValues of each `while` loop.
  size_t words = 0;
};

Plan planOf(const ir::Function& fn);

}  // namespace tilework::interp
