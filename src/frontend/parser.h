// Parses one Python function.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "frontend/ast.h"
#include "support/source.h"

namespace tilework::frontend {

/// Gives the NFKC form of a name that is not ASCII, under which Python knows it.
using NameNormalizer = std::function<std::string(std::string_view)>;

/// `source` starts with the function or its decorators, and may go on past its end.
/// Syntax that kernels cannot run is accepted here, and refused only if the evaluator reaches it.
std::shared_ptr<const ast::Function> parseFunction(std::shared_ptr<const SourceText> source,
                                                   const NameNormalizer& normalize = {});

/// The lambda or the `def` at that place in `outer`, whose own parse has only passed over it.
std::shared_ptr<const ast::Function> parseNested(const ast::Function& outer, const ast::Place& place);

}  // namespace tilework::frontend
