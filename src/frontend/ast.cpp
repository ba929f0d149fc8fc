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

std::string_view Function::textAt(const Place& at) const {
  return std::string_view(source->text)
      .substr(source->line(at.line).data() - source->text.data() + at.column, at.length);
}

void include(Slots& slots, const Slots& more) {
  if (more.empty()) return;
  // Mostly they are new names, and go at the end.
  const auto kept = std::lower_bound(slots.begin(), slots.end(), more.front()) - slots.begin();
  if (std::ranges::all_of(more, [&](int slot) { return includes(slots, slot); })) return;
  const auto added = slots.insert(slots.end(), more.begin(), more.end());
  std::inplace_merge(slots.begin() + kept, added, slots.end());
  slots.erase(std::unique(slots.begin() + kept, slots.end()), slots.end());
}

bool includes(const Slots& slots, int slot) { return std::binary_search(slots.begin(), slots.end(), slot); }

void includeTargets(Slots& slots, const Expression& target) {
  using Kind = Expression::Kind;
  if (target.kind == Kind::Name) include(slots, {target.slot});
  if (target.kind == Kind::Subscript && target[0].kind == Kind::Name) includeTargets(slots, target[0]);
  if (target.kind != Kind::Tuple && target.kind != Kind::Starred) return;
  for (const Expression* item : target.operands) includeTargets(slots, *item);
}

void includeNamed(Slots& slots, const Expression& expression) {
  // A chain of operators may be deeper than the stack.
  for (std::vector<const Expression*> open{&expression}; !open.empty();) {
    const Expression& next = *open.back();
    open.pop_back();
    if (next.kind == Expression::Kind::Named) includeTargets(slots, next[0]);
    if (next.hasNamed) open.insert(open.end(), next.operands.begin(), next.operands.end());
  }
}

}  // namespace tilework::frontend::ast
