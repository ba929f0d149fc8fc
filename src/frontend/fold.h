// Python's arithmetic on numbers known at compile time.
#pragma once

#include <optional>

#include "frontend/ast.h"
#include "lang/tile.h"

namespace tilework::frontend {

// Both give nothing where they cannot be sure of Python's exact answer, as for huge integers. The Host then decides.
std::optional<lang::Literal> fold(ast::Operator op, const lang::Literal& operand);
std::optional<lang::Literal> fold(ast::Operator op, const lang::Literal& left, const lang::Literal& right);

}  // namespace tilework::frontend
