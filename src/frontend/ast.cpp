#include "frontend/ast.h"

#include <algorithm>
#include <array>

namespace tilework::frontend::ast {

std::string_view symbolOf(Operator op) {
  static constexpr std::array<std::string_view, 29> kSymbols{"+",  "-",  "*",  "/",  "//",     "%",  "&",      "|",
                                                             "^",  "<<", ">>", "==", "!=",     "<",  "<=",     ">",
                                                             ">=", "**", "@",  "is", "is not", "in", "not in", "and",
                                                             "or", "-",  "+",  "~",  "not"};
  return kSymbols[static_cast<size_t>(op)];
}

void include(Slots& slots, const Slots& more) {
  for (const int slot : more) {
    const auto at = std::lower_bound(slots.begin(), slots.end(), slot);
    if (at == slots.end() || *at != slot) slots.insert(at, slot);
  }
}

}  // namespace tilework::frontend::ast
