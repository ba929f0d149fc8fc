// What the compiler made of each op, for people and their tools. docs/measuring.md lists the kinds and their fields.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ir/function.h"

namespace tilework::gpu {

struct Schedule;

/// Is shown the IR after each stage.
using StageObserver = std::function<void(std::string_view stage, const ir::Function&)>;

struct Fact {
  std::string kind;
  SourceSpan span;
  int site = -1;  ///< The op's index, by which a trace names it.
  std::vector<std::pair<std::string, std::variant<int64_t, std::string>>> fields;
};

std::vector<Fact> describe(const Schedule& schedule);

/// Only how the accesses to memory are laid out, which holds for any target.
std::vector<Fact> describeAccesses(const ir::Function& fn);

}  // namespace tilework::gpu
