// How LLVM spells the IR's types and constants. Floats narrower than 32 bits are held as integers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/type.h"

namespace tilework::llvm {

/// `element`, or the vector of it that has the shape of `like`.
std::string typeLike(const ir::Type& like, std::string_view element);
std::string typeName(const ir::Type& type);
/// The part of an intrinsic's name that stands for a type, such as "v8f32".
std::string typeSuffix(const ir::Type& type);
/// The same bits in every element.
std::string constantText(const ir::Type& type, uint64_t bits);

}  // namespace tilework::llvm
