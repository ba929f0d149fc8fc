// How attributes and constants are spelt, for the printer, the parser and the verifier.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/op.h"
#include "ir/type.h"

namespace tilework::ir {

struct AttributeSpec {
  std::string_view name;
  bool takesRest = false;
  std::span<const std::string_view> words;  ///< The names of an enumeration's values; empty for a number.
};

/// The name of the list that holds any attributes beyond those in the op table.
inline constexpr std::string_view kExtraAttributes = "extra";

/// Whether the op is in ops.def proper, and not in a table that it includes.
constexpr bool isPortable(Opcode code) { return code <= Opcode::If; }
/// Whether it is in explicit_ops.def.
constexpr bool isExplicit(Opcode code) { return code >= Opcode::Allocate && code <= Opcode::Receive; }

const std::vector<AttributeSpec>& attributesOf(Opcode code);

/// A decimal number where that is exact, else the bits in hexadecimal.
std::string spellConstant(Scalar type, uint64_t bits);
std::optional<uint64_t> readConstant(Scalar type, std::string_view text);

}  // namespace tilework::ir
