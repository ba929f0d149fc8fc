// Parses one Python function.
#pragma once

#include <memory>

#include "frontend/ast.h"
#include "support/source.h"

namespace tilework::frontend {

/// `source` starts with the function or its decorators, and may go on past its end.
/// Syntax that kernels cannot run is accepted here, and refused only if the evaluator reaches it.
std::shared_ptr<const ast::Function> parseFunction(std::shared_ptr<const SourceText> source);

}  // namespace tilework::frontend
