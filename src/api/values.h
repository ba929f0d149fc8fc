// The C interface's types and values, in the front end's terms.
#pragma once

#include <span>

#include "frontend/object.h"
#include "tilework/tilework.h"

namespace tilework::api {

using Arguments = std::span<const tw_argument>;

/// A kind of tw_argument that only we make, for constants from configs and heuristics: `value.pointer` to an Object.
inline constexpr uint16_t kObject = 0x7FFF;

tw_argument argumentFor(const frontend::Object& object);
/// Throws "bad-argument" if they are NULL but not empty.
Arguments argumentsAt(const void* first, size_t count);

/// Throws "bad-argument" for a number that is no tw_type.
lang::DType dtypeOf(tw_type type);

/// Zero-extended.
uint64_t bitsOf(const tw_argument& scalar, lang::DType type);
lang::Literal numberOf(const tw_argument& scalar);
/// The same number in `type`. Throws "bad-argument" if an integer does not fit, or a float would become one.
uint64_t convert(const lang::Literal& number, lang::DType type);

/// Throws "bad-argument" for arrays and descriptors.
frontend::Object constantOf(const tw_argument& argument, int depth = 0);

/// For messages: "a pointer to fp32", "the constant 3".
std::string describe(const tw_argument& argument);

}  // namespace tilework::api
