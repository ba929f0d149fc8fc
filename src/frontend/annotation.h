// What the annotation of a kernel's parameter says.
#pragma once

#include <optional>
#include <string_view>

#include "lang/dtype.h"

namespace tilework::frontend {

struct Annotation {
  bool isConstexpr = false;
  std::optional<lang::DType> dtype;  ///< Overrides the type inferred from the argument.
};

/// Takes text such as "tl.constexpr", "tl.int64" or "*fp32". One that means nothing to us gives the default.
Annotation parseAnnotation(std::string_view text);

}  // namespace tilework::frontend
